// A buffer as a grid of cells.

import { html } from "./dom.js";
import { counted, digits } from "./words.js";

/** @import { Buffer } from "./data.js" */

/** @param {Buffer} buffer */
export function isMatrix({ shape }) {
  return shape.length > 1;
}

/**
 * @param {Buffer} buffer
 * @param {number} characters in its longest value, or 0 to print none
 * @param {number} share how much of the room for a matrix it takes
 */
export function bufferPicture(buffer, characters, share = 1) {
  const { name, shape, columns, per_cell: perCell } = buffer;
  const cells = Array.from({ length: buffer.cells }, () => html("i"));
  const printed = buffer.before !== null && characters > 0;
  // Values stand in numbered stacks, so that a picture too wide for its place can wrap.
  const count = isMatrix(buffer) ? columns : cells.length;
  const stack = (/** @type {number} */ column) =>
    html("div", { "data-index": column }, ...cells.filter((_, i) => i % count === column));
  const parts = printed ? Array.from({ length: count }, (_, column) => stack(column)) : cells;

  const rows = Math.ceil(buffer.cells / columns);
  const style = `--columns:${columns};--rows:${rows};--group:${[4, 2, 1].find((group) => columns % group === 0)};--share:${share};--characters:${characters}`;
  const length = buffer.bytes / buffer.element_bytes;
  const unit = buffer.element_bytes === 1 ? "byte" : "element";
  const size =
    length > 1 && isMatrix(buffer) ? `${shape.join("×")} ${unit}s` : counted(length, unit);
  const scale = perCell > 1 ? `, ${digits(perCell)} to a cell` : "";
  const kind = `cells ${isMatrix(buffer) ? "matrix" : "vector"}${printed ? " printed" : ""}`;
  const least = printed ? `${Math.max(10, columns * (characters * 0.55 + 0.5) + 1)}rem` : "11rem";
  const element = html(
    "figure",
    {
      class: buffer.copied_in ? "buffer input" : "buffer",
      "data-name": name,
      style: `--least:${least}`,
    },
    html("figcaption", {}, html("b", {}, name), ` ${size}${scale}`),
    html("div", { class: kind, style }, ...parts),
  );
  return {
    element,
    /** @param {(cell: number) => [string, string | undefined]} look each cell's class and text */
    paint(look) {
      cells.forEach((cell, i) => {
        const [kind, text] = look(i);
        if (cell.className !== kind) cell.className = kind;
        if (printed) cell.textContent = text ?? "";
      });
    },
    /** @param {(cell: number) => void} open called when a cell that is wrong is clicked */
    onWrong(open) {
      cells.forEach((cell, i) => {
        cell.addEventListener("click", () => cell.classList.contains("wrong") && open(i));
      });
    },
  };
}
