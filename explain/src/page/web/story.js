// The steps of the Memory view, each with its caption.

import { byteSize, counted, digits, listed, placeName, position } from "./words.js";

/** @import { Buffer, Frame, Launch, Moment, Run } from "./data.js" */

/** @param {Buffer[]} buffers */
function namesOf(buffers) {
  return listed(buffers.map(({ name }) => name));
}

/**
 * @param {Frame} frame
 * @param {Launch} launch
 * @param {Buffer[]} buffers
 */
function frameCaption(frame, launch, buffers) {
  const block = position(frame.block, launch.grid);
  let who = frame.warp === null ? `Block ${block}` : `Warp ${frame.warp} of block ${block}`;
  if (frame.blocks > 1) who = `A batch of ${digits(frame.blocks)} blocks`;
  const read = namesOf(buffers.filter((_, i) => frame.touches[i]?.read));
  const written = namesOf(buffers.filter((_, i) => frame.touches[i]?.written));
  const fault = frame.fault ? " A finding names one of its threads." : "";
  const deeds = [read && `reads from ${read}`, written && `writes to ${written}`];
  return `${who} ${deeds.filter(Boolean).join(", and ") || "touches none of these buffers"}.${fault}`;
}

/**
 * @param {Run} run
 * @returns {Moment[]}
 */
export function story({ buffers, replays, report, differences }) {
  const inputs = buffers.filter((buffer) => buffer.drawn && buffer.copied_in);
  const outputs = buffers.filter((buffer) => buffer.drawn && buffer.copied_out);
  const bytes = byteSize(buffers.reduce((sum, buffer) => sum + buffer.bytes, 0));
  const held = inputs.length ? `The host holds ${namesOf(inputs)}. ` : "";
  /** @type {Moment[]} */
  const moments = [
    { phase: "start", caption: `${held}The device has a memory of its own, and it is empty.` },
    { phase: "allocate", caption: `Allocate ${bytes} on the device. Nothing is there yet.` },
  ];
  for (const buffer of inputs) {
    const caption = `Copy ${buffer.name} from the host to the device: ${byteSize(buffer.bytes)}.`;
    moments.push({ phase: "copy-in", buffer, caption });
  }
  report.launches.forEach((launch, i) => {
    const threads = counted(launch.threads / launch.blocks, "thread");
    const caption = `Launch ${launch.name} on ${counted(launch.blocks, "block")} of ${threads}.`;
    moments.push({ phase: "launch", caption });
    for (const frame of replays[i].frames) {
      moments.push({ phase: "run", frame, caption: frameCaption(frame, launch, buffers) });
    }
  });
  if (report.stopped) {
    const caption = `The run stops ${report.stopped}. Nothing is copied back.`;
    return [...moments, { phase: "stop", caption }];
  }
  // The simulator goes on past a bug to look for more, and makes up what a faulty read gives.
  if (report.findings.length > 0) {
    const { kind, file, line } = report.findings[0];
    const where = file && line ? ` at ${placeName(file, line)}` : "";
    const caption = `After the bug${where} (${kind}), there is no sound result to copy back.`;
    return [...moments, { phase: "fault", caption }];
  }
  for (const buffer of outputs) {
    const count = differences.find((it) => buffers[it.buffer] === buffer)?.count;
    const kind = report.checked ? "wrong element" : "different element";
    const flaw = count ? `, with ${counted(count, kind)}` : "";
    const gaps = buffer.unwritten
      ? ` Nothing wrote ${digits(buffer.unwritten)} of its elements.`
      : "";
    const caption = `Copy ${buffer.name} back to the host: ${byteSize(buffer.bytes)}${flaw}.${gaps}`;
    moments.push({ phase: "copy-out", buffer, caption });
  }
  const kept = outputs.length ? ` The host keeps ${namesOf(outputs)}.` : "";
  moments.push({ phase: "free", caption: `Free the device's memory.${kept}` });
  return moments;
}
