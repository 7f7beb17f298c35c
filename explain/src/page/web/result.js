// The Result view: each wrong element, its two values, and the way to whatever wrote it.

import { button, emptyView, html, legend, omission, reveal } from "./dom.js";
import { bufferPicture } from "./picture.js";
import { coordinates, counted, digits, elementName, placeName, position } from "./words.js";

/** @import { Difference, Follow, Run, Seek, View, Writer } from "./data.js" */

/** The table holds this many elements at a time, since laying out more is slow. */
const PAGE_ROWS = 200;
/** Longer values would break up the picture, and the table has them. */
const MAX_CHARACTERS = 6;
const NOBODY = "no thread";

/**
 * Every element that is listed, over all buffers.
 * @param {Run} run
 */
export function wrongElements({ differences }) {
  return differences.flatMap((difference) =>
    difference.elements.map(([at, cell, found, right, by]) => {
      const writer = by && {
        launch: by[0],
        block: by[1],
        thread: by[2],
        line: by[3],
        serial: by[4],
      };
      return { difference, at, cell, found, right, writer };
    }),
  );
}

/**
 * Who a writer is, and the views in which the page has it.
 * @param {Writer} writer
 * @param {Run} run
 */
function trail({ launch, block, thread, line, serial }, { report, replays, files }) {
  const { name, grid, block: size } = report.launches[launch];
  const index = coordinates(block, grid);
  const [source] = files.flatMap(({ path, lines }) =>
    lines.filter(({ ran }) => ran?.id === line).map((it) => ({ ...it, path })),
  );
  const who = [
    report.launches.length > 1 && name,
    `block ${position(index, grid)}`,
    `thread ${position(coordinates(thread, size), size)}`,
    source && placeName(source.path, source.number),
  ];
  const { blocks, warps } = replays[launch];
  const hasBlock = () => blocks.some((it) => String(it.index) === String(index));
  const hasRequest = () => warps.some((it) => it.accesses.some((one) => one.serial === serial));
  return {
    who: who.filter(Boolean).join(", "),
    code: source?.text.trim(),
    links: () => [
      { view: "source", label: "Show its line", isKept: Boolean(source) },
      { view: "grid", label: "Show its thread", isKept: hasBlock() },
      { view: "warp", label: "Show its request", isKept: hasRequest() },
    ],
  };
}

/**
 * What goes under the chosen element's row.
 * @param {Writer} writer
 * @param {Run} run
 * @param {Follow} follow
 */
function writerRow(writer, run, follow) {
  const { code, links } = trail(writer, run);
  const kept = links().filter(({ isKept }) => isKept);
  const buttons = kept.map(({ view, label }) => button(label, () => follow(view, writer)));
  const cell = html(
    "td",
    { colspan: 4 },
    code ? html("code", {}, code) : null,
    html("div", { class: "chips" }, ...buttons),
    kept.length < links().length && omission("The page keeps no more of this writer."),
  );
  return html("tr", { class: "writer" }, cell);
}

/**
 * @param {Run} run
 * @param {string} first the kernel that this one is measured against, if nothing is expected
 * @param {Seek} seek
 * @param {Follow} follow
 * @returns {View}
 */
export function resultView(run, first, seek, follow) {
  const { buffers, differences, report } = run;
  const elements = wrongElements(run);
  if (elements.length === 0) {
    const verdict = report.checked ? "is as expected" : "was compared with nothing";
    const role = report.kernel === first && !report.checked ? "is the one to match" : verdict;
    return emptyView(`The result of ${report.kernel} ${role}.`);
  }
  const [wrong, ...sides] = report.checked
    ? ["wrong", "Is", "Should be"]
    : ["different", report.kernel, first];

  /** @param {Difference} difference */
  function map(difference) {
    const { buffer, cells, values, count } = difference;
    const characters = Math.max(1, ...(values ?? []).map(({ length }) => length));
    const picture = bufferPicture(buffers[buffer], characters > MAX_CHARACTERS ? 0 : characters);
    picture.element.firstChild?.appendChild(html("strong", {}, `${digits(count)} ${wrong}`));
    picture.onWrong((cell) =>
      seek(elements.findIndex((it) => it.difference === difference && it.cell === cell)),
    );
    /** @param {(typeof elements)[0]} chosen */
    const show = (chosen) =>
      picture.paint((cell) => {
        const isChosen = chosen.difference === difference && chosen.cell === cell;
        return [cells[cell] ? `wrong${isChosen ? " chosen" : ""}` : "data", values?.[cell]];
      });
    return { element: picture.element, show };
  }

  /** @param {number} step */
  function wording(step) {
    const { difference, at, writer } = elements[step];
    const nobody = difference.knows_writers ? NOBODY : "not recorded";
    const who = writer ? trail(writer, run).who : nobody;
    return { ...elements[step], name: elementName(buffers[difference.buffer], at), who };
  }

  /** @param {number} step */
  function row(step) {
    const { name, found, right, who } = wording(step);
    const cells = [found, right, who].map((text) => html("td", {}, text));
    const element = html("tr", { class: "runs" }, html("th", { scope: "row" }, name), ...cells);
    element.addEventListener("click", () => seek(step));
    return element;
  }

  /** @type {(count: number, label: string, step: number) => HTMLElement[]} */
  const more = (count, label, step) => {
    const cell = html(
      "td",
      { colspan: 4 },
      button(`${digits(count)} ${label}`, () => seek(step)),
    );
    return count > 0 ? [html("tr", { class: "chips-row" }, cell)] : [];
  };
  const maps = differences.map(map);
  const titles = ["Element", ...sides, "Last written by"];
  const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
  const body = html("tbody");
  const table = html("table", {}, html("thead", {}, head), body);
  const pane = html("div", { class: "card listing elements", tabindex: 0 }, table);
  const unlisted = differences.reduce((sum, { count }) => sum + count, 0) - elements.length;
  const isCoarse = differences.some(({ buffer }) => buffers[buffer].per_cell > 1);
  const key = legend([
    ["data", report.checked ? "right" : "the same"],
    ["wrong", isCoarse ? `has a ${wrong} element` : wrong],
  ]);
  const note = `The list leaves out ${counted(unlisted, "later element")}. The picture marks all.`;
  return {
    element: html(
      "div",
      { class: "results" },
      html("section", { class: "card" }, ...maps.map(({ element }) => element), key),
      pane,
      unlisted > 0 && omission(note),
    ),
    steps: elements.length,
    show(step) {
      const start = step - (step % PAGE_ROWS);
      const end = Math.min(elements.length, start + PAGE_ROWS);
      const rows = Array.from({ length: end - start }, (_, i) => row(start + i));
      const { name, found, right, who, writer } = wording(step);
      const [before, after] = [
        more(start, "earlier", start - 1),
        more(elements.length - end, "later", end),
      ];
      body.replaceChildren(...before, ...rows, ...after);
      const chosen = rows[step - start];
      chosen.ariaCurrent = "true";
      const detail = writer && writerRow(writer, run, follow);
      if (detail) chosen.after(detail);
      for (const it of [detail, chosen]) if (it) reveal(pane, [it]);
      for (const map of maps) map.show(elements[step]);
      const values = report.checked
        ? `${found} and should be ${right}`
        : `${found} after ${report.kernel} and ${right} after ${first}`;
      const blame = writer ? ` Last written by ${who}.` : "";
      return `${name} is ${values}.${who === NOBODY ? " No thread wrote it." : blame}`;
    },
  };
}
