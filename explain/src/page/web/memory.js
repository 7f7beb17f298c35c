// The Memory view: the life of each buffer, from the host to the device and back.

import { button, emptyView, html, legend, omission } from "./dom.js";
import { bufferPicture, isMatrix } from "./picture.js";
import { story } from "./story.js";
import { byteSize, counted, digits, listed } from "./words.js";

/** @import { Buffer, Moment, Run, View } from "./data.js" */

/** The most buffers that fit side by side, and that a note names. */
const MAX_ABREAST = 4;
const MAX_NAMED = 8;
/** The characters of printed values that fit across the page. */
const CHARACTERS_ACROSS = 140;

const PHASES = {
  start: "Host data",
  allocate: "Allocate",
  "copy-in": "Copy in",
  launch: "Launch",
  run: "Run",
  stop: "Stop",
  fault: "Fault",
  "copy-out": "Copy back",
  free: "Free",
};

/**
 * @param {string | undefined} bits
 * @param {number} cell
 */
function holds(bits, cell) {
  return ((parseInt(bits?.[cell >> 2] ?? "0", 16) >> (cell & 3)) & 1) === 1;
}

/**
 * For each cell, the steps that write it, whether part of it is then still unwritten, and the
 * value that each leaves if that is printed.
 * @param {Buffer} buffer
 * @param {number} index
 * @param {Moment[]} moments
 */
function cellHistories(buffer, index, moments) {
  const touches = moments.map(({ frame }) => frame?.touches[index]);
  return Array.from({ length: buffer.cells }, (_, cell) =>
    touches.flatMap((touch, step) =>
      holds(touch?.written, cell)
        ? [{ step, partly: holds(touch?.partly, cell), value: touch?.values?.[cell] }]
        : [],
    ),
  );
}

/**
 * The most characters in any value of a buffer or of those with its shape, so that they line up.
 * @param {Run} run
 * @param {Buffer} buffer
 * @param {Moment[]} moments
 */
function widestValue({ buffers }, { shape }, moments) {
  const values = buffers.flatMap((buffer, index) => {
    if (String(buffer.shape) !== String(shape)) return [];
    const written = moments.flatMap(({ frame }) => frame?.touches[index]?.values ?? []);
    return [...(buffer.before ?? []), ...written];
  });
  return values.reduce((most, { length }) => Math.max(most, length), 1);
}

/**
 * A buffer's host copy, its device copy and the arrow between them.
 * @param {Run} run
 * @param {Buffer} buffer
 * @param {Moment[]} moments
 * @param {(buffer: number, cell: number) => void} openWrong
 */
function bufferTrack(run, buffer, moments, openWrong) {
  const index = run.buffers.indexOf(buffer);
  // The matrices are drawn to one scale, except where that would make one too small to see.
  const longest = Math.max(...run.buffers.filter(isMatrix).flatMap(({ shape }) => shape));
  const share = isMatrix(buffer) ? Math.max(0.6, Math.max(...buffer.shape) / longest) : 1;
  const histories = cellHistories(buffer, index, moments);
  const characters = widestValue(run, buffer, moments);
  const [host, device] = [0, 1].map(() => bufferPicture(buffer, characters, share));
  for (const picture of [host, device]) picture.onWrong((cell) => openWrong(index, cell));
  const size = html("span", {}, byteSize(buffer.bytes));
  const arrow = html("div", {}, html("b", {}, buffer.name), size);
  /** @param {Moment["phase"]} phase */
  const stepOf = (phase) => moments.findIndex((m) => m.phase === phase && m.buffer === buffer);
  const [copiedIn, copiedOut] = [stepOf("copy-in"), stepOf("copy-out")];
  const lastRun = moments.findLastIndex(({ phase }) => phase === "launch" || phase === "run");
  const wrong = run.differences.find((difference) => difference.buffer === index)?.cells;
  const unused = copiedIn < 0 && copiedOut < 0;
  host.element.classList.toggle("unused", unused);

  /** @param {number} step */
  function show(step) {
    const { phase, frame } = moments[step];
    const { read, written } = frame?.touches[index] ?? {};
    const isUnsound = phase === "fault" || phase === "stop";
    /** @param {number} event */
    const after = (event) => event >= 0 && step >= event;
    /** @type {(cell: number, until: number, loaded: boolean) => [string, string | undefined]} */
    const contents = (cell, until, loaded) => {
      const write = histories[cell].findLast(({ step }) => step <= until);
      const text = write ? write.value : loaded ? buffer.before?.[cell] : "?";
      const part = write?.partly ? " partly" : "";
      if (until > lastRun && wrong?.[cell]) return ["wrong", text];
      if (until === step && holds(written, cell)) return [`writing${part}`, text];
      if (until === step && holds(read, cell)) return ["reading", text];
      if (write) return [`${isUnsound ? "unsound" : "result"}${part}`, text];
      return [loaded ? "data" : "blank", text];
    };
    host.paint((cell) => contents(cell, after(copiedOut) ? step : -1, buffer.copied_in));
    device.paint((cell) => contents(cell, step, after(copiedIn)));
    device.element.classList.toggle("absent", phase === "start" || phase === "free");
    const direction = after(copiedOut) ? "out" : after(copiedIn) ? "in" : "none";
    const now = step === copiedIn || step === copiedOut;
    arrow.className = `arrow ${direction}${now ? " now" : ""}${unused ? " unused" : ""}`;
  }

  const isPartly = histories.some((history) => history.some(({ partly }) => partly));
  const width = buffer.before ? buffer.columns * (characters + 1) : 0;
  return { host: host.element, arrow, device: device.element, isPartly, width, show };
}

/** @param {Buffer[]} buffers */
function undrawnNote(buffers) {
  const names = buffers.filter(({ drawn }) => !drawn).map(({ name }) => name);
  const more = names.length > MAX_NAMED ? [`${digits(names.length - MAX_NAMED)} more`] : [];
  const named = listed([...names.slice(0, MAX_NAMED), ...more]);
  return names.length > 0 && omission(`Left out: ${counted(names.length, "buffer")}, ${named}.`);
}

/**
 * @param {Run} run
 * @param {import("./data.js").Seek} seek
 * @param {(buffer: number, cell: number) => void} openWrong
 * @returns {View}
 */
export function memoryView(run, seek, openWrong) {
  const drawn = run.buffers.filter(({ drawn }) => drawn);
  if (drawn.length === 0) return emptyView("This launch has no buffer with anything in it.");
  const moments = story(run);
  const tracks = drawn.map((buffer) => bufferTrack(run, buffer, moments, openWrong));
  const phases = Object.entries(PHASES).flatMap(([phase, label]) => {
    const first = moments.findIndex((moment) => moment.phase === phase);
    return first < 0 ? [] : [button(label, () => seek(first), { "data-phase": phase })];
  });
  /** @type {(side: "host" | "device", title: string, chip: string) => HTMLElement} */
  const box = (side, title, chip) => {
    const heading = html("h2", {}, title, html("small", {}, chip));
    return html("section", { class: `box ${side}` }, heading, ...tracks.map((it) => it[side]));
  };
  const isAbreast =
    drawn.length <= MAX_ABREAST &&
    drawn.some(isMatrix) &&
    tracks.every(({ width }) => width * drawn.length <= CHARACTERS_ACROSS);
  const [hasFault, hasWrong] = [run.report.findings.length > 0, run.differences.length > 0];
  const element = html(
    "div",
    { class: "memory" },
    html("div", { class: "chips phases" }, ...phases),
    undrawnNote(run.buffers),
    html(
      "div",
      {
        class: `machines ${isAbreast ? "matrices" : "vectors"}`,
        style: `--tracks:${drawn.length}`,
      },
      box("host", "Host", "CPU"),
      html("div", { class: "arrows" }, ...tracks.map(({ arrow }) => arrow)),
      box("device", "Device", "GPU"),
    ),
    legend([
      ["blank", "never written"],
      ["data", "input"],
      ["reading", "being read"],
      ["writing", "being written"],
      ["result", "written"],
      tracks.some(({ isPartly }) => isPartly) && ["result partly", "partly written"],
      hasFault && ["unsound", "written by a run with a bug"],
      hasWrong && ["wrong", `${run.report.checked ? "wrong" : "different"}: click for its writer`],
    ]),
  );
  return {
    element,
    steps: moments.length,
    opening: hasFault || hasWrong ? moments.findLastIndex(({ phase }) => phase !== "free") : 0,
    show(step) {
      const { phase, caption } = moments[step];
      for (const track of tracks) track.show(step);
      for (const chip of phases) chip.ariaPressed = String(chip.dataset.phase === phase);
      return caption;
    },
  };
}
