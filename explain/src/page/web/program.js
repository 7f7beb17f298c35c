// A whole program: a row for each operation, across a lane for each stream and each buffer.

import { NARROW, byId, html, legend, omission, prose } from "./dom.js";
import { connectTheme } from "./theme.js";
import { byteSize, counted, digits, duration, extent, listed, placeName } from "./words.js";

/** @import { Flaw, Operation, Program } from "./operations.js" */

/** The most lanes of each kind. A row's words name its stream and buffers, with a lane or not. */
const LANES = { wide: { streams: 9, buffers: 16 }, narrow: { streams: 4, buffers: 5 } };

/** @type {Program} */
const program = JSON.parse(byId("data").textContent ?? "");
const { operations, buffers } = program;

/**
 * The values that come most often, in rising order.
 * @param {number[]} values
 * @param {number} most
 */
function commonest(values, most) {
  const ranked = [...Map.groupBy(values, (it) => it)].sort((a, b) => b[1].length - a[1].length);
  const kept = ranked.slice(0, most).map(([value]) => value);
  return { kept: kept.sort((a, b) => a - b), others: ranked.length - kept.length };
}

/** The host comes before the streams. @param {Operation} operation */
const streamOf = ({ stream }) => stream ?? -1;
/** @param {number} stream */
const streamName = (stream) => ["host", "default stream"][stream + 1] ?? `stream ${stream}`;

/**
 * Where an operation crosses a buffer's lane.
 * @param {Operation} operation
 * @param {number} buffer
 */
function crossing({ position, kind, reads, writes }, buffer) {
  const { allocated = -1, freed = Infinity } = buffers[buffer];
  const isAlive = allocated <= position && position <= freed;
  const life = position === allocated ? "born" : position === freed ? "gone" : isAlive && "alive";
  const isUsed = kind !== "allocate" && kind !== "free";
  const [read, written] = [reads, writes].map((list) => isUsed && list.includes(buffer));
  const mark = written ? (read ? "updating" : "writing") : read && "reading";
  return html("span", { class: life || "" }, mark && html("i", { class: mark }));
}

/**
 * What the summary of an operation does not say.
 * @param {Operation} operation
 */
function particulars({ kind, launch, reads, writes }) {
  /** @type {(verb: string, list: number[]) => string | false} */
  const deed = (verb, list) =>
    list.length > 0 && `${verb} ${listed(list.map((it) => buffers[it].name))}`;
  if (kind === "allocate") {
    return writes.map((it) => `${byteSize(buffers[it].bytes)} of ${buffers[it].memory} memory`);
  }
  if (!launch) return [];
  const blocks = `${extent(launch.grid)} ${launch.blocks === 1 ? "block" : "blocks"}`;
  const threads = `${extent(launch.block)} ${launch.threads === launch.blocks ? "thread" : "threads"}`;
  return [`${blocks} of ${threads}`, deed("reads", reads), deed("writes", writes)];
}

/**
 * @param {Operation} operation
 * @param {number[]} streams
 * @param {number[]} shown the buffers with lanes
 */
function operationRow(operation, streams, shown) {
  const { position, kind, summary, file, line, text, findings, warnings } = operation;
  /** @type {(kind: string, list: Flaw[]) => (at: number) => HTMLElement} */
  const flag = (kind, list) => (at) => {
    const [flaw, first] = list[at] ?? [];
    // A message tells of the first time only.
    const text = first === position ? flaw.message : `${flaw?.kind ?? `A ${kind}`} here too.`;
    return html("p", { class: kind }, ...prose(text));
  };
  const where = operation.stream !== null && streamName(operation.stream);
  const { predicted_microseconds: time, limit } = operation;
  const predicted = time && `predicted ${duration(time)}${limit ? `, limited by ${limit}` : ""}`;
  const facts = [where, ...particulars(operation), predicted].filter(Boolean);
  const words = html(
    "div",
    { class: "words" },
    html(
      "p",
      {},
      html("b", {}, ...prose(summary.replace(/^./, (it) => it.toUpperCase()))),
      " ",
      html("small", {}, facts.join(" · ")),
    ),
    file && line
      ? html("p", { class: "call" }, `${placeName(file, line)} `, html("code", {}, text))
      : null,
    ...findings.map(flag("finding", program.findings)),
    ...warnings.map(flag("warning", program.warnings)),
  );
  const inStream = (/** @type {number} */ stream) =>
    html(
      "span",
      { class: "stream" },
      stream === streamOf(operation) && html("i", { class: kind === "launch" ? "kernel" : "step" }),
    );
  const lanes = [...streams.map(inStream), ...shown.map((it) => crossing(operation, it))];
  return html(
    "li",
    { id: `operation-${position + 1}`, class: findings.length > 0 ? "faulty" : "" },
    html("div", { class: "lanes", "aria-hidden": "true" }, ...lanes),
    words,
  );
}

function drawTimeline() {
  const most = NARROW.matches ? LANES.narrow : LANES.wide;
  const streams = commonest(operations.map(streamOf), most.streams);
  const shown = commonest(
    operations.flatMap((it) => [...it.reads, ...it.writes]),
    most.buffers,
  );
  const names = [
    ...streams.kept.map((it) => html("span", { class: "stream" }, streamName(it))),
    ...shown.kept.map((it) => html("span", {}, buffers[it].name)),
  ];
  /** @type {(before: number, after: number) => HTMLElement | false} */
  const gap = (before, after) =>
    after - before > 1 &&
    html(
      "li",
      { class: "gap" },
      omission(`Left out: ${counted(after - before - 1, "operation")}.`),
    );
  const rows = operations.flatMap((operation, i) => [
    gap(operations[i - 1]?.position ?? -1, operation.position),
    operationRow(operation, streams.kept, shown.kept),
  ]);
  const laneless = [
    ...(streams.others ? [counted(streams.others, "stream")] : []),
    ...(shown.others ? [counted(shown.others, "buffer")] : []),
  ];
  const key = legend([
    ["kernel", "launch"],
    ["step", "other operation"],
    ["reading", "read"],
    ["writing", "written"],
    ["updating", "both"],
    ["data", "allocated"],
  ]);
  const ending =
    program.status === null
      ? "The program was stopped here."
      : `The program exits with status ${program.status}.`;
  const content = html(
    "div",
    {},
    key,
    laneless.length > 0 && omission(`With no lane: the ${listed(laneless)} least used.`),
    html("div", { class: "lanes names", "aria-hidden": "true" }, ...names),
    html("ol", {}, ...rows, gap(operations.at(-1)?.position ?? -1, program.all_operations)),
    html("p", { class: "ending" }, ending),
  );
  byId("timeline").replaceChildren(content);
}

function listFindings() {
  /** @type {(prefix: string) => (flaw: Flaw) => HTMLElement} */
  const item =
    (prefix) =>
    ([{ message, text }, at]) =>
      html(
        "li",
        {},
        ...prose(`${prefix}${message}. `),
        at !== null && html("a", { href: `#operation-${at + 1}` }, "Show the operation"),
        text && html("p", { class: "call" }, html("code", {}, text)),
      );
  const { findings, warnings, wrong_result: how, unlisted_findings: unlisted } = program;
  const kinds = [...new Set(findings.map(([{ kind }]) => kind))];
  if (how) kinds.push("wrong result");
  if (warnings.length > 0) kinds.push(counted(warnings.length, "warning"));
  const list = html(
    "ul",
    {},
    ...findings.map(item("")),
    how && html("li", {}, how),
    ...warnings.map(item("Warning: ")),
    unlisted > 0 &&
      html("li", {}, ...prose(`Left out: ${digits(unlisted)} more, which \`--report\` lists.`)),
  );
  byId("findings").append(html("summary", {}, `Found: ${listed(kinds)}`), list);
  byId("findings").hidden = kinds.length === 0;
}

document.title = `${program.name} · Warpline`;
byId("title").append(program.name, html("small", {}, program.summary));
connectTheme(byId("theme"));
listFindings();
drawTimeline();
NARROW.addEventListener("change", drawTimeline);
