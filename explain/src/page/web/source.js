// The Source view: the kernel's lines with their counters, and the PTX that each became.

import { emptyView, html, omission, reveal } from "./dom.js";
import { againstFewest, counted, digits, placeName } from "./words.js";

/** @import { Cost, Ran, Run, Seek, View } from "./data.js" */

/** A table of many more rows than this takes a noticeable time to lay out. */
const MAX_ROWS = 300;
const TOKENS =
  /(\/\/.*$)|\b(as|const|else|fn|for|if|impl|in|let|loop|match|mut|pub|return|struct|unsafe|use|while)\b/g;

/**
 * A line with its comments and keywords marked.
 * @param {string} text
 */
function highlighted(text) {
  // Splitting on two groups yields plain text, a comment and a keyword in turn.
  const parts = text.split(TOKENS).map((part, i) => {
    if (!part || i % 3 === 0) return part;
    return html("span", { class: i % 3 === 1 ? "comment" : "keyword" }, part);
  });
  return html("code", {}, ...parts);
}

/** @type {(value: number, costly?: boolean) => HTMLElement} */
const figureCell = (value, costly = false) =>
  html("td", { class: costly ? "figure costly" : "figure" }, value ? digits(value) : "");

/**
 * A numbered line of code. If it has no counters, its text may run under their columns.
 * @param {number} number
 * @param {string} text
 * @param {number} count requests for source, or executions for PTX
 * @param {Cost | null | undefined} cost
 */
function codeRow(number, text, count, cost) {
  const row = html(
    "tr",
    {},
    html("th", { scope: "row" }, String(number)),
    html("td", { class: "text", colspan: count ? 1 : 5 }, highlighted(text)),
  );
  if (!count) return row;
  const { sectors = 0, fewest_sectors: fewest = 0, bank_conflicts: conflicts = 0 } = cost ?? {};
  row.append(figureCell(count), figureCell(sectors, sectors > fewest));
  row.append(figureCell(fewest), figureCell(conflicts, conflicts > 0));
  return row;
}

/** @type {(kind: string, text: string) => HTMLElement} */
const wideRow = (kind, text) => html("tr", { class: kind }, html("th", { colspan: 6 }, text));

/**
 * @typedef {object} Entry a row of a pane
 * @property {string} title of its file or its launch
 * @property {number | undefined} line the `id` of the source line that it is, or that it came from
 * @property {boolean} [stays] whether it is shown even far from the chosen line
 * @property {() => HTMLElement} build
 */

/**
 * A scrolling table of code. If it is long, it holds only what lies near the chosen line.
 * @param {string} language
 * @param {string} count the heading of its first counter
 * @param {Entry[]} entries
 */
function codePane(language, count, entries) {
  const titles = ["", language, count, "Sectors", "Fewest", "Conflicts"];
  const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
  const body = html("tbody");
  const table = html("table", {}, html("thead", {}, head), body);
  const kind = `card listing ${language.toLowerCase()}-pane`;
  const element = html("div", { class: kind, tabindex: 0 }, table);
  const all = [...entries.keys()];
  /** @type {HTMLElement[]} */
  const rows = [];
  /** @param {number} at */
  const rowAt = (at) => (rows[at] ??= entries[at].build());

  /** @param {number[]} shown */
  function fill(shown) {
    /** @param {number} count */
    const gap = (count) => (count > 0 ? [wideRow("gap", `… ${counted(count, "row")} folded`)] : []);
    const parts = shown.flatMap((at, i) => {
      const [{ title }, previous] = [entries[at], shown[i - 1] ?? -1];
      const heading = entries[previous]?.title === title ? [] : [wideRow("file", title)];
      return [...gap(at - previous - 1), ...heading, rowAt(at)];
    });
    body.replaceChildren(...parts, ...gap(all.length - (shown.at(-1) ?? -1) - 1));
  }
  if (all.length <= MAX_ROWS) fill(all);

  return {
    element,
    /**
     * Marks the rows of a line, brings them into sight, and returns how many there are.
     * @param {number} line
     */
    choose(line) {
      const own = all.filter((at) => entries[at].line === line);
      if (all.length > MAX_ROWS) {
        const reach = Math.min(MAX_ROWS / 8, MAX_ROWS / own.length / 2);
        fill(all.filter((at) => entries[at].stays || own.some((it) => Math.abs(it - at) <= reach)));
      }
      rows.forEach((row, at) => (row.ariaCurrent = own.includes(at) ? "true" : null));
      reveal(element, own.map(rowAt));
      return own.length;
    },
  };
}

/**
 * @param {string} place
 * @param {Ran} ran
 * @param {number} listed how many of its instructions the page has
 * @param {string} flaw what a wrong element is called
 */
function lineCaption(place, { instructions, cost, finding, wrong }, listed, flaw) {
  const rest = instructions > listed ? `, with ${digits(instructions - listed)} left out here` : "";
  const sentences = [`${place} runs as ${counted(instructions, "PTX instruction")}${rest}.`];
  if (cost) {
    const { requests, sectors, fewest_sectors: fewest, bank_conflicts: conflicts } = cost;
    const moved = ` for ${counted(sectors, "sector")}${againstFewest(sectors, fewest)}`;
    const clashes = conflicts ? `, with ${counted(conflicts, "bank conflict")}` : "";
    sentences.push(`It makes ${counted(requests, "request")}${sectors ? moved : ""}${clashes}.`);
  }
  if (finding) sentences.push("A finding names this line.");
  if (wrong) sentences.push(`It wrote ${counted(wrong, flaw)}.`);
  return sentences.join(" ");
}

/**
 * @param {Run} run
 * @param {Seek} seek
 * @returns {View}
 */
export function sourceView({ files, ptx, report, unlisted_lines: unlisted }, seek) {
  const lines = files.flatMap(({ path, lines }) => lines.map((line) => ({ ...line, path })));
  const stops = lines.flatMap(({ path, number, ran }) =>
    ran ? [{ ran, place: placeName(path, number) }] : [],
  );
  if (stops.length === 0) return emptyView("No line touched memory.");

  /** @type {(row: HTMLElement, line: number | undefined) => HTMLElement} */
  const linked = (row, line) => {
    const step = stops.findIndex(({ ran }) => ran.id === line);
    if (step < 0) return row;
    row.classList.add("runs");
    row.addEventListener("click", () => seek(step));
    return row;
  };
  const source = codePane(
    "Source",
    "Requests",
    lines.map(({ path, number, text, ran }) => ({
      title: path,
      line: ran?.id,
      stays: Boolean(ran?.cost || ran?.finding),
      build() {
        const row = codeRow(number, text, ran?.cost?.requests ?? 0, ran?.cost);
        row.classList.toggle("flagged", Boolean(ran?.finding || ran?.wrong));
        return linked(row, ran?.id);
      },
    })),
  );
  const compiled = codePane(
    "PTX",
    "Runs",
    ptx.flatMap((instructions, launch) =>
      instructions.map(({ number, text, line, executions, cost }) => ({
        title: report.launches[launch].name,
        line,
        build: () => linked(codeRow(number, text, executions, cost), line),
      })),
    ),
  );
  const note = `Left out: ${counted(unlisted, "line")} with the fewest requests.`;
  const weights = stops.map(({ ran: { finding, wrong, cost } }) =>
    finding ? Infinity : wrong ? Number.MAX_VALUE : cost ? cost.sectors + cost.bank_conflicts : 0,
  );
  return {
    element: html(
      "div",
      { class: "source" },
      source.element,
      compiled.element,
      unlisted > 0 && omission(note),
    ),
    steps: stops.length,
    opening: weights.indexOf(Math.max(...weights)),
    locate: ({ line }) => stops.findIndex(({ ran }) => ran.id === line),
    show(step) {
      const { place, ran } = stops[step];
      source.choose(ran.id);
      const flaw = report.checked ? "wrong element" : "different element";
      return lineCaption(place, ran, compiled.choose(ran.id), flaw);
    },
  };
}
