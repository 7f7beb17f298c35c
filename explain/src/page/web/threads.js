// One block's threads, and how each finds its index.

import { NARROW, html, legend } from "./dom.js";
import { coordinates, digits, extent, position, rank } from "./words.js";

/** @import { Block, Launch } from "./data.js" */

const WARP = 32;
/** In a block this small, every thread has room to show its own sum. */
const SPELLED_OUT = 8;

/**
 * @param {Block} block
 * @param {number} thread
 */
function isIdle(block, thread) {
  return ((block.busy[Math.floor(thread / WARP)] >>> (thread % WARP)) & 1) === 0;
}

/**
 * @param {Block} block
 * @param {Launch} launch
 */
export function idleThreads(block, launch) {
  const threads = Array.from({ length: launch.threads / launch.blocks }, (_, thread) => thread);
  return threads.filter((thread) => isIdle(block, thread)).length;
}

/**
 * Block × size + thread, for each axis in use.
 * @param {Block} block
 * @param {number} thread
 * @param {Launch} launch
 */
function indexSums(block, thread, launch) {
  /** @type {(value: number, label: string) => HTMLElement} */
  const term = (value, label) => html("span", {}, html("b", {}, digits(value)), label);
  /** @param {string} text */
  const sign = (text) => html("em", {}, text);
  const axes = Math.max(rank(launch.grid), rank(launch.block));
  const within = coordinates(thread, launch.block);
  return within.slice(0, axes).map((offset, axis) => {
    const [start, size] = [block.index[axis], launch.block[axis]];
    const name = axes === 1 ? "" : ` ${"xyz"[axis]}`;
    return html(
      "p",
      { class: "sum" },
      term(start, `block${name}`),
      sign("×"),
      term(size, `size${name}`),
      sign("+"),
      term(offset, `thread${name}`),
      sign("="),
      term(start * size + offset, `index${name}`),
    );
  });
}

/**
 * Pointing at a thread works out its index. A click, or typing its number, pins it.
 * @param {Launch} launch
 * @param {boolean} completed if not, a thread that touched no memory may not have had its turn
 * @param {import("./data.js").Pin} pin
 */
export function threadPanel(launch, completed, pin) {
  const threads = launch.threads / launch.blocks;
  const flat = rank(launch.block) === 1;
  const onPhone = threads <= SPELLED_OUT ? SPELLED_OUT / 2 : WARP / 2;
  const columns = Math.min(flat ? (NARROW.matches ? onPhone : WARP) : 2 * WARP, launch.block[0]);
  const digitsInRow = NARROW.matches ? 1.5 * WARP : 4 * WARP;
  const cells = Array.from({ length: threads }, () => html("i"));
  const value = pin.thread ?? threads - 1;
  const picker = html("input", { type: "number", min: 0, max: threads - 1, value });
  const [title, sums, verdict] = [html("h2"), html("div", { class: "sums" }), html("span")];
  const touches = html("p", { class: "touches" });
  /** @type {Block} */
  let block;
  let isPinned = pin.thread !== null;

  function draw() {
    const chosen = picker.valueAsNumber;
    cells.forEach((cell, thread) => {
      const warp = Math.floor(thread / WARP) % 2 ? "odd" : "even";
      cell.className = isIdle(block, thread) ? "idle" : `busy ${warp}`;
      cell.classList.toggle("chosen", thread === chosen);
      cell.classList.toggle("pinned", thread === chosen && isPinned);
      const index = block.index[0] * launch.block[0] + coordinates(thread, launch.block)[0];
      cell.textContent = flat && String(index).length * columns <= digitsInRow ? String(index) : "";
      if (flat && threads <= SPELLED_OUT) {
        cell.prepend(html("small", {}, `${block.index[0]} × ${threads} + ${thread}`));
      }
    });
    // The sums keep their place, so that nothing moves under the pointer.
    sums.style.visibility = touches.style.visibility = chosen in cells ? "" : "hidden";
    if (!(chosen in cells)) {
      verdict.textContent = `is not in this block, whose last thread is ${threads - 1}.`;
      return;
    }
    sums.replaceChildren(...indexSums(block, chosen, launch));
    const own = block.threads?.[chosen];
    touches.textContent = block.threads
      ? `It ${own || "touches no buffer"}.`
      : "The page names the elements of only some blocks' threads.";
    const state = completed ? ", and is idle" : ", and touched no memory before the stop";
    const idle = isIdle(block, chosen) ? state : "";
    verdict.textContent = `is lane ${chosen % WARP} of warp ${Math.floor(chosen / WARP)}${idle}.`;
  }

  /** @type {(thread: number, pins: boolean) => void} */
  const choose = (thread, pins) => {
    if (pins || isPinned) pin.keep(pins ? thread : null);
    isPinned = pins;
    if (thread >= 0) picker.valueAsNumber = thread;
    draw();
  };
  picker.addEventListener("input", () => choose(picker.valueAsNumber, picker.valueAsNumber >= 0));
  cells.forEach((cell, thread) => {
    const isChosen = () => isPinned && picker.valueAsNumber === thread;
    cell.addEventListener("pointerenter", () => isPinned || choose(thread, false));
    cell.addEventListener("click", () => choose(thread, !isChosen()));
  });
  const style = `--columns:${columns};--rows:${Math.ceil(threads / columns)}`;
  const element = html(
    "section",
    { class: "card threads" },
    title,
    sums,
    html("p", { class: "picker" }, html("label", {}, "Thread ", picker), " ", verdict),
    touches,
    html(
      "div",
      { class: "scrolls" },
      html("div", { class: flat ? "flat" : "tile", style }, ...cells),
    ),
    legend([
      ["busy even", "working, shaded by warp"],
      ["idle", completed ? "idle: touches no memory" : "touched no memory before the stop"],
      ["chosen pinned", "pinned by a click"],
    ]),
  );
  return {
    element,
    /** @param {Block} shown */
    show(shown) {
      block = shown;
      const size = html("small", {}, `${extent(launch.block)} threads`);
      title.replaceChildren(`Block ${position(block.index, launch.grid)}`, size);
      draw();
    },
  };
}
