// The Grid view: blocks landing on multiprocessors, beside the threads of the latest.

import { button, emptyView, html, legend, reveal } from "./dom.js";
import { idleThreads, threadPanel } from "./threads.js";
import { coordinates, counted, digits, extent, position, rank } from "./words.js";

/** @import { Block, Launch, Replay, Seek, View } from "./data.js" */

/**
 * @param {Block} block
 * @param {Launch} launch
 * @param {number} idle
 */
function landingCaption(block, launch, idle) {
  const name = position(block.index, launch.grid);
  const threads = launch.threads / launch.blocks;
  return [
    `Block ${name} lands on multiprocessor ${block.multiprocessor}.`,
    block.touches && `It ${block.touches}.`,
    idle > 0 &&
      `${digits(idle)} of its ${counted(threads, "thread")} ${idle === 1 ? "stays" : "stay"} idle.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/**
 * @param {Launch} launch
 * @param {Replay} replay
 * @param {number} multiprocessors
 * @param {Seek} seek
 * @param {import("./data.js").Pin} pin
 * @returns {View}
 */
export function gridView(launch, { blocks, completed }, multiprocessors, seek, pin) {
  if (blocks.length === 0) return emptyView("No block ran.");
  /** @param {Block} block */
  const idleIn = (block) => (completed ? idleThreads(block, launch) : 0);
  /** @type {(block: Block, step: number) => HTMLElement} */
  const blockButton = (block, step) => {
    const label = block.index.slice(0, rank(launch.grid)).join(",");
    const kind = idleIn(block) > 0 ? "block has-idle" : "block";
    return button(label, () => seek(step), { class: kind, tabindex: -1 });
  };
  const [inGrid, landed] = [blocks.map(blockButton), blocks.map(blockButton)];
  /** @param {number} step */
  const linear = (step) => blocks[step].index.reduceRight((sum, i, d) => sum * launch.grid[d] + i);
  const byIndex = [...blocks.keys()].sort((a, b) => linear(a) - linear(b));
  const sampled = blocks.length < launch.blocks;
  const characters = Math.max(...inGrid.map(({ textContent }) => textContent.length));
  const columns =
    !sampled && launch.grid[0] * (characters + 1) <= 32 ? launch.grid[0] : "auto-fill";
  const used = [...new Set(blocks.map((block) => block.multiprocessor))].sort((a, b) => a - b);
  const queues = used.map((number) => {
    const queue = landed.filter((_, step) => blocks[step].multiprocessor === number);
    return html("li", {}, html("b", {}, `SM ${number}`), html("div", {}, ...queue));
  });
  const map = html("div", {
    class: "blocks",
    style: `--columns:${columns};--characters:${characters}`,
  });
  map.append(...byIndex.map((step) => inGrid[step]));
  const arrivals = html("ol", { class: "queues" }, ...queues);
  const panel = threadPanel(launch, completed, pin);
  const size = sampled
    ? `${digits(blocks.length)} sampled from ${digits(launch.blocks)} blocks`
    : `${extent(launch.grid)} ${launch.blocks === 1 ? "block" : "blocks"}`;
  const state = completed ? counted(launch.idle_threads, "idle thread") : "as far as the stop";
  const element = html(
    "div",
    { class: blocks.length > 36 ? "grid many" : "grid" },
    html(
      "section",
      { class: "card" },
      html("h2", {}, "Grid", html("small", {}, `${size}, ${state}`)),
      map,
      html(
        "h2",
        {},
        "Multiprocessors",
        html("small", {}, `${multiprocessors}, taking blocks in any order`),
      ),
      arrivals,
      blocks.some(idleIn) && legend([["has-idle", "has idle threads"]]),
    ),
    panel.element,
  );
  return {
    element,
    steps: blocks.length,
    locate: ({ block }) =>
      blocks.findIndex(({ index }) => String(index) === String(coordinates(block, launch.grid))),
    show(step) {
      blocks.forEach((_, i) => {
        const state = i < step ? "started" : i === step ? "now" : "waiting";
        inGrid[i].dataset.state = landed[i].dataset.state = state;
      });
      reveal(map, [inGrid[step]]);
      reveal(arrivals, [landed[step]]);
      panel.show(blocks[step]);
      return landingCaption(blocks[step], launch, idleIn(blocks[step]));
    },
  };
}
