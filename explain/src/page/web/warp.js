// The Warp view: one warp's requests in order, for each kernel side by side.

import { button, chooser, html, legend } from "./dom.js";
import { requestDrawing } from "./request.js";
import { againstFewest, byteSize, counted, digits, listed, position } from "./words.js";

/** @import { Access, Buffer, Run, Seek, View } from "./data.js" */

const VERBS = { load: "load from", store: "store to", atomic: "update" };
const MAX_NAMED_LANES = 4;

/**
 * @param {Access} access
 * @param {Buffer[]} buffers
 */
function deed({ shared, kind, buffer, bulk_bytes: bulk }, buffers) {
  const memory = shared ? "shared memory" : "global memory";
  return `${bulk ? "bulk " : ""}${VERBS[kind]} ${buffer === null ? memory : buffers[buffer].name}`;
}

/**
 * As in "lanes 3 and 7".
 * @param {Access} access
 * @param {number} bits
 */
function lanesIn({ offsets, bulk_bytes: bulk }, bits) {
  const lanes = [...offsets.keys()].filter((lane) => (bits >>> lane) & 1);
  const noun = bulk ? "piece" : "lane";
  if (lanes.length > MAX_NAMED_LANES) return counted(lanes.length, noun);
  return `${noun}${lanes.length > 1 ? "s" : ""} ${listed(lanes.map(String))}`;
}

/**
 * What a request costs or does wrong: a figure, a remark on it, and the words of its caption.
 * @param {Access} access
 */
function price(access) {
  const { sectors, fewest_sectors: fewest, bank_conflicts: conflicts, turns } = access;
  const clashes = conflicts ? counted(conflicts, "bank conflict") : "no bank conflict";
  const figure = access.shared ? clashes : counted(sectors, "sector");
  const besides = conflicts > 0 || sectors > fewest ? `, and ${figure}` : "";
  if (access.finding) {
    const where = ` in ${lanesIn(access, access.faulty)}`;
    const words = `has a bug${where} (${access.finding}) as it tries`;
    return { figure: access.finding, remark: where + besides, words, kind: "faulty" };
  }
  if (access.bulk_bytes) {
    const size = byteSize(access.bulk_bytes);
    const drawn = access.offsets.filter((at) => at !== null).length * access.bytes;
    const part = drawn < access.bulk_bytes ? `, of which ${byteSize(drawn)} are drawn` : "";
    return {
      figure: size,
      remark: ` in one copy${part}`,
      words: `moves ${size} at once`,
      kind: "",
    };
  }
  if (turns > 1) {
    const remark = ` at one address${besides}`;
    const words = `has ${turns} lanes take turns`;
    return { figure: `${turns} lanes take turns`, remark, words, kind: "costly" };
  }
  // One spare sector is the usual price of a warp that spans two rows.
  const kind = conflicts > 0 || sectors > fewest + 1 ? "costly" : "";
  const remark = access.shared ? "" : againstFewest(sectors, fewest);
  return { figure, remark, words: `pays ${figure}`, kind };
}

/**
 * Every sampled warp of a run, over all its launches: first those at fault, and then those that
 * wrote wrong elements.
 * @param {Run} run
 */
export function sampledWarps({ replays, report: { launches, checked } }) {
  const warps = replays.flatMap(({ warps }, i) =>
    warps.map((warp) => {
      const entry = launches.length > 1 ? `${launches[i].name}, ` : "";
      const block = position(warp.block, launches[i].grid);
      const blame = warp.fault ? 2 : Number(warp.accesses.some(({ wrong }) => wrong));
      const bulk = warp.accesses.some((it) => it.bulk_bytes) ? ", bulk copies" : "";
      const remark = [bulk, checked ? ", wrong" : ", different", ", at fault"][blame];
      return { ...warp, blame, label: `${entry}block ${block}, warp ${warp.warp}${remark}` };
    }),
  );
  return warps.toSorted((a, b) => b.blame - a.blame);
}

/**
 * @typedef {object} Turn one step of the view
 * @property {string} deed
 * @property {number} nth how many steps with that deed come before it
 */

/**
 * Merges the warps' requests into one order, so that each step sets like beside like.
 * @param {string[][]} sides each warp's deeds
 */
function mergedTurns(sides) {
  /** @type {Turn[]} */
  const turns = [];
  for (const deeds of sides) {
    let previous = -1;
    deeds.forEach((deed, i) => {
      const nth = deeds.slice(0, i).filter((other) => other === deed).length;
      const found = turns.findIndex((turn) => turn.deed === deed && turn.nth === nth);
      if (found < 0) turns.splice(++previous, 0, { deed, nth });
      else previous = Math.max(previous, found);
    });
  }
  return turns;
}

/**
 * @param {Run} run
 * @param {number} chosen
 * @param {(warp: number) => void} choose
 * @param {(deed: string) => void} jump goes to the first request of a kind
 */
function warpPanel(run, chosen, choose, jump) {
  const { buffers, report } = run;
  const warps = sampledWarps(run);
  const { accesses = [], requests = 0 } = warps[chosen] ?? {};
  const labels = warps.map(({ label }) => label);
  const deeds = accesses.map((access) => deed(access, buffers));
  const buttons = [...new Set(deeds)].map((text) => button(text, () => jump(text)));
  const [cost, body] = [html("p", { class: "price" }), html("div", { class: "request" })];
  const element = html(
    "section",
    { class: "card" },
    html("header", {}, html("h2", {}, report.kernel), cost),
    html(
      "div",
      { class: "chips" },
      ...buttons,
      chooser("Warp", labels, chosen, choose) ?? html("span", { class: "chooser" }, labels[0]),
    ),
    body,
  );

  /**
   * This warp's request for a step. If it has fewer of that kind, its last one stays.
   * @param {Turn | undefined} turn
   */
  const accessAt = (turn) => {
    const alike = accesses.filter((_, i) => deeds[i] === turn?.deed);
    return alike.at(Math.min(turn?.nth ?? 0, alike.length - 1));
  };

  /** @param {Turn | undefined} turn */
  function show(turn) {
    const access = accessAt(turn);
    for (const chip of buttons) chip.ariaPressed = String(chip.textContent === turn?.deed);
    if (!access) {
      const reason = requests ? `shows no request to ${turn?.deed}` : "made no request";
      cost.replaceChildren();
      body.replaceChildren(html("p", { class: "empty" }, `This warp ${reason}.`));
      return `${report.kernel} ${reason}.`;
    }
    const { figure, remark, words, kind } = price(access);
    const wrong = `${report.checked ? "Wrong" : "Different"} values come from`;
    const flaw = access.wrong ? ` ${wrong} ${lanesIn(access, access.wrong)}.` : "";
    const caption = `${report.kernel} ${words} to ${turn?.deed}.${flaw}`;
    cost.replaceChildren(html("b", {}, figure), remark);
    cost.className = `price ${kind}`;
    const order = `request ${digits(access.order + 1)} of ${digits(requests)}`;
    body.replaceChildren(
      requestDrawing(access, buffers, caption),
      html(
        "p",
        { class: "where" },
        html("code", {}, access.code),
        html("span", {}, `${access.place}, ${order}`),
      ),
    );
    return caption;
  }
  return { element, accesses, deeds, accessAt, show };
}

/**
 * @param {Run[]} runs
 * @param {number[]} chosen the sampled warp on show, for each run
 * @param {(run: number, warp: number) => void} choose
 * @param {Seek} seek
 * @returns {View}
 */
export function warpView(runs, chosen, choose, seek) {
  /** @param {string} deed */
  const jump = (deed) => seek(turns.findIndex((turn) => turn.deed === deed));
  const panels = runs.map((run, i) => warpPanel(run, chosen[i], (warp) => choose(i, warp), jump));
  /** @type {Turn[]} */
  const turns = mergedTurns(panels.map(({ deeds }) => deeds));
  const accesses = panels.flatMap(({ accesses }) => accesses);
  const key = legend([
    ["used", "wanted by a lane"],
    ["wasted", "moved with the sector, and not wanted"],
    accesses.some(({ shared }) => shared) && ["conflict", "waits for its bank"],
    accesses.some(({ faulty, wrong }) => faulty || wrong) && ["wrong", "a bug, or a wrong value"],
  ]);
  /** @type {(test: (access?: Access) => unknown, among?: typeof panels) => number} */
  const firstTurn = (test, among = panels) =>
    turns.findIndex((turn) => among.some((panel) => test(panel.accessAt(turn))));
  const flawed = [firstTurn((it) => it?.finding), firstTurn((it) => it?.wrong)];
  return {
    element: html(
      "div",
      { class: "warp" },
      html("div", { class: "pair" }, ...panels.map((panel) => panel.element)),
      key,
    ),
    steps: Math.max(1, turns.length),
    opening: flawed.find((step) => step >= 0),
    locate: ({ serial }, run) => firstTurn((it) => it?.serial === serial, [panels[run]]),
    show: (step) => panels.map((panel) => panel.show(turns[step])).join(" "),
  };
}
