// What stays on the page in every view: the findings, the exact totals and the diagnosis.

import { button, byId, html, omission, prose } from "./dom.js";
import { byteSize, counted, digits, listed } from "./words.js";

/** @import { Report } from "./data.js" */

/**
 * Each kind of global traffic, and its label. The page leaves out the rare kinds if there is none.
 * @type {[`${"global" | "bulk"}_${"load" | "store"}` | "global_atomic", string, "rare"?][]}
 */
const TRAFFIC = [
  ["global_load", "loaded"],
  ["bulk_load", "loaded in bulk", "rare"],
  ["global_store", "stored"],
  ["bulk_store", "stored in bulk", "rare"],
  ["global_atomic", "updated by atomics", "rare"],
];

/** @param {Report[]} reports */
export function stopNotices(reports) {
  return reports.flatMap(({ kernel, stopped }) => {
    const notice = `${kernel} stopped ${stopped}. This page shows only what ran before.`;
    return stopped ? [html("p", { class: "stopped" }, notice)] : [];
  });
}

/**
 * What the header says at a glance: a check that passed, and where to find what was printed.
 * @param {Report[]} reports
 */
export function badges(reports) {
  const right = reports.filter((report) => report.checked && !report.wrong_result);
  const whose = right.length < reports.length ? `${right[0]?.kernel}: result` : "Result";
  const agree = reports.every(({ stopped, difference }) => !stopped && !difference);
  const passed = right.length ? `${whose} as expected` : "Same results";
  const hasPassed = right.length > 0 || (reports.length > 1 && agree && !reports[0].checked);
  const lines = reports.reduce((sum, report) => sum + report.printed_lines, 0);
  return [
    hasPassed && html("span", { class: "passed" }, passed),
    lines > 0 &&
      button(`Printed ${counted(lines, "line")}`, () => byId("printed").scrollIntoView()),
  ].filter((badge) => badge !== false);
}

/** @param {Report[]} reports */
export function printedCards(reports) {
  if (!reports.some((report) => report.printed_lines)) return [];
  return reports.map(({ kernel, printed, printed_lines: lines }) =>
    html(
      "section",
      { class: "card" },
      html("h2", {}, "Printed", html("small", {}, `${counted(lines, "line")} from ${kernel}`)),
      html("pre", { tabindex: 0 }, printed.join("\n")),
      lines > printed.length &&
        omission(
          `Left out: the last ${digits(lines - printed.length)}, which the text report has.`,
        ),
    ),
  );
}

/**
 * The contents of the panel of bugs and warnings: a headline and a list, or nothing.
 * @param {Report[]} reports
 */
export function findingsPanel(reports) {
  const bugs = reports.flatMap(({ findings, kernel, wrong_result: how, difference }) => [
    ...findings,
    ...(how ? [{ kind: "wrong result", message: `After ${kernel}, ${how}` }] : []),
    ...(difference ? [{ kind: "different results", message: difference }] : []),
  ]);
  const warnings = reports.flatMap(({ warnings }) => warnings);
  const unlisted = reports.reduce((sum, { unlisted }) => sum + unlisted, 0);
  const messages = [
    ...bugs.map(({ message }) => message),
    ...warnings.map(({ message }) => `Warning: ${message}`),
    ...(unlisted ? [`Left out: ${digits(unlisted)} more, which \`--json\` lists.`] : []),
  ];
  if (messages.length === 0) return [];
  const kinds = [...new Set(bugs.map(({ kind }) => kind))];
  if (warnings.length > 0) kinds.push(counted(warnings.length, "warning"));
  const items = messages.map((message) => html("li", {}, ...prose(message)));
  return [html("summary", {}, `Found: ${listed(kinds)}`), html("ul", {}, ...items)];
}

/**
 * Sectors moved as a bar, with the part that could not be avoided filled.
 * @param {string} label
 * @param {import("./data.js").GlobalTraffic} traffic
 * @param {number} longest
 */
function sectorBar(label, { sectors, fewest_sectors: fewest }, longest) {
  /** @type {(kind: string, length: number) => HTMLElement} */
  const part = (kind, length) =>
    html("i", { class: kind, style: `width:${(100 * length) / longest}%` });
  return html(
    "div",
    { class: "bar" },
    html(
      "p",
      {},
      html("b", {}, digits(sectors)),
      ` ${sectors === 1 ? "sector" : "sectors"} ${label} `,
      html("small", {}, `fewest possible ${digits(fewest)}`),
    ),
    html(
      "div",
      {},
      fewest > 0 && part("used", fewest),
      sectors > fewest && part("wasted", sectors - fewest),
    ),
  );
}

/** @param {Report[]} reports */
export function summaryCards(reports) {
  const longest = Math.max(1, ...reports.flatMap((r) => TRAFFIC.map(([kind]) => r[kind].sectors)));
  return reports.map((report) => {
    /** @param {"warps" | "idle_threads"} field */
    const total = (field) => report.launches.reduce((sum, launch) => sum + launch[field], 0);
    const atomics = report.global_atomic.requests + report.shared_atomic.requests;
    const figures = {
      Warps: digits(total("warps")),
      "Idle threads": report.stopped ? "–" : digits(total("idle_threads")),
      "Bank conflicts": digits(report.bank_conflicts),
      ...(atomics > 0 && { "Atomic requests": digits(atomics) }),
      Moved: byteSize(report.bytes_moved),
      Operations: digits(report.operations),
      "Operations a byte": report.operations_per_byte?.toFixed(2) ?? "–",
    };
    const terms = Object.entries(figures).map(([name, value]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value)),
    );
    const notes = report.diagnosis.map(({ costly, message }) =>
      html("li", { class: costly ? "costly" : "" }, ...prose(message)),
    );
    const kinds = TRAFFIC.filter(([kind, , rare]) => !rare || report[kind].sectors > 0);
    const scope = report.stopped
      ? `totals until it stopped ${report.stopped}`
      : "exact totals of the whole run";
    return html(
      "section",
      { class: "card" },
      html("h2", {}, report.kernel, html("small", {}, scope)),
      ...kinds.map(([kind, label]) => sectorBar(label, report[kind], longest)),
      html("dl", {}, ...terms),
      html("ul", { class: "notes" }, ...notes),
    );
  });
}
