// Puts the chosen view on the stage, and connects the tabs, the keys and the address bar to it.

import { readAddress, writeAddress } from "./address.js";
import { NARROW, byId, chooser, emptyView, html } from "./dom.js";
import { gridView } from "./grid.js";
import { memoryView } from "./memory.js";
import { Player } from "./player.js";
import { resultView, wrongElements } from "./result.js";
import { sourceView } from "./source.js";
import { badges, findingsPanel, printedCards, stopNotices, summaryCards } from "./summary.js";
import { connectTheme } from "./theme.js";
import { timeCards } from "./time.js";
import { sampledWarps, warpView } from "./warp.js";

/** @import { Choice, Run, View, Writer } from "./data.js" */

/** @type {Run[]} */
const runs = JSON.parse(byId("data").textContent ?? "");
const reports = runs.map(({ report }) => report);
const wrongRun = runs.findIndex(({ differences }) => differences.length > 0);
if (wrongRun < 0) byId("tabs").querySelector("[value=result]")?.remove();
const tabs = [...byId("tabs").querySelectorAll("button")];
const shown = { ...readAddress(runs).choice, view: "" };
/** The step at which each view was left. @type {Map<string, number>} */
const bookmarks = new Map();
let isNewView = false;

const player = new Player(() => {
  bookmarks.set(shown.view, player.step);
  writeAddress(shown, player.step, isNewView);
  isNewView = false;
});

/**
 * Keeps a choice that needs no new view.
 * @param {Partial<Choice>} choice
 */
function keep(choice) {
  writeAddress(Object.assign(shown, choice), player.step, false);
}

/** @returns {View} */
function buildView() {
  const run = runs[shown.run];
  const seek = (/** @type {number} */ step) => player.seek(step);
  if (shown.view === "memory") return memoryView(run, seek, openWrong);
  if (shown.view === "source") return sourceView(run, seek);
  if (shown.view === "result") return resultView(run, reports[0].kernel, seek, followWriter);
  if (shown.view === "warp") {
    return warpView(
      runs,
      shown.warps,
      (i, warp) => change({ warps: shown.warps.with(i, warp) }),
      seek,
    );
  }
  const launch = run.report.launches.at(shown.launch);
  /** @type {import("./data.js").Pin} */
  const pin = { thread: shown.thread, keep: (thread) => keep({ thread }) };
  return launch
    ? gridView(launch, run.replays[shown.launch], run.report.multiprocessors, seek, pin)
    : emptyView("Nothing was launched.");
}

function buildChoosers() {
  const kernels = reports.map(({ kernel }) => kernel);
  const entries = reports[shown.run].launches.map(({ name }) => name);
  return [
    shown.view === "warp"
      ? null
      : chooser("Kernel", kernels, shown.run, (run) => change({ run, launch: 0, thread: null })),
    shown.view === "grid"
      ? chooser("Launch", entries, shown.launch, (launch) => change({ launch, thread: null }))
      : null,
  ].filter((element) => element !== null);
}

/**
 * @param {Partial<Choice>} choice
 * @param {(view: View) => number | undefined} [find] the step to show, if not the one left
 */
function change(choice, find) {
  Object.assign(shown, choice);
  if (!choice.view) bookmarks.delete(shown.view);
  const lists = () => [...document.querySelectorAll("select")];
  const focused = lists().findIndex((list) => list === document.activeElement);
  for (const tab of tabs) tab.ariaPressed = String(tab.value === shown.view);
  byId("findings").toggleAttribute("open", shown.findings ?? shown.view === "source");
  byId("choosers").replaceChildren(...buildChoosers());
  const view = buildView();
  player.load(view, find?.(view) ?? bookmarks.get(shown.view) ?? view.opening ?? 0);
  // The list in use has just been rebuilt, and the keyboard must not lose its place.
  lists()[focused]?.focus();
}

/**
 * @param {string} view
 * @param {Partial<Choice>} choice
 * @param {Parameters<typeof change>[1]} [find]
 */
function openView(view, choice = {}, find) {
  isNewView = view !== shown.view;
  const isEmpty = view === "result" && runs[shown.run].differences.length === 0;
  change({ ...(isEmpty && { run: wrongRun, launch: 0 }), ...choice, view }, find);
}

/** @type {(buffer: number, cell: number) => void} */
function openWrong(buffer, cell) {
  const elements = wrongElements(runs[shown.run]);
  const step = elements.findIndex((it) => it.difference.buffer === buffer && it.cell === cell);
  openView("result", {}, () => step);
}

/** @type {(view: string, writer: Writer) => void} */
function followWriter(view, writer) {
  const { launch, thread, serial } = writer;
  const warp = sampledWarps(runs[shown.run]).findIndex(({ accesses }) =>
    accesses.some((access) => access.serial === serial),
  );
  const warps = shown.warps.with(shown.run, Math.max(0, warp));
  openView(view, { launch, thread, warps }, ({ locate }) => locate?.(writer, shown.run));
  byId("tabs").scrollIntoView({ block: "nearest" });
}

/** Shows what the address asks for, or else the most telling view. */
function followAddress() {
  const { choice, step } = readAddress(runs);
  const faulty = reports.findIndex((report) => report.findings.length > 0);
  if (tabs.some((tab) => tab.value === choice.view)) change(choice, () => step);
  else if (faulty >= 0) change({ view: "source", run: faulty });
  else if (reports[wrongRun]?.checked) change({ view: "result", run: wrongRun });
  else change({ view: runs.length > 1 ? "warp" : "memory" });
}

/** @type {Record<string, () => void>} */
const KEYS = {
  " ": () => player.toggle(),
  ArrowLeft: () => player.seek(player.step - 1),
  ArrowRight: () => player.seek(player.step + 1),
  Home: () => player.seek(0),
  End: () => player.seek(player.last),
  ...Object.fromEntries(tabs.map((tab, i) => [i + 1, () => openView(tab.value)])),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey || !(target instanceof Element)) return;
  // A list keeps the keys that the page has no use for: up, down and Enter.
  const taken = key === " " ? "button, summary" : "[type=number]";
  if (target.matches(taken) || !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  KEYS[key]();
});
// A clicked button gives up the focus, so that the space bar goes on meaning play and pause.
document.addEventListener("click", ({ detail }) => {
  if (detail > 0 && document.activeElement instanceof HTMLButtonElement)
    document.activeElement.blur();
});
connectTheme(byId("theme"));
for (const tab of tabs) tab.addEventListener("click", () => openView(tab.value));
window.addEventListener("hashchange", followAddress);
NARROW.addEventListener("change", () => change({ view: shown.view }));

document.title = `${reports.map(({ kernel }) => kernel).join(" vs ")} · Warpline`;
byId("title").append(
  ...reports.flatMap(({ kernel }, i) => (i ? [html("span", {}, " vs "), kernel] : [kernel])),
  html("small", {}, reports[0].problem),
);
byId("findings").before(...stopNotices(reports));
byId("findings").append(...findingsPanel(reports));
byId("findings").hidden = !byId("findings").hasChildNodes();
byId("findings").firstChild?.addEventListener("click", () =>
  keep({ findings: !byId("findings").hasAttribute("open") }),
);
byId("badges").append(...badges(reports));
byId("last-key").append(String(tabs.length));
byId("printed").append(...printedCards(reports));
byId("time").append(...timeCards(reports));
byId("summary").append(...summaryCards(reports));
followAddress();
