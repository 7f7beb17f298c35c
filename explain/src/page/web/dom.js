// Builds elements. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | false | null} Child */
/** @typedef {Record<string, string | number>} Attributes */

/** Matches on a phone, as in the style sheets. */
export const NARROW = matchMedia("(width < 760px)");

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @param {string} label
 * @param {() => void} act
 * @param {Attributes} attributes
 */
export function button(label, act, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/**
 * A labelled drop-down list, or nothing where there is no choice to make.
 * @param {string} label
 * @param {string[]} options
 * @param {number} selected
 * @param {(index: number) => void} choose
 */
export function chooser(label, options, selected, choose) {
  if (options.length < 2) return null;
  const list = html("select", { "aria-label": label });
  list.append(...options.map((text) => html("option", {}, text)));
  list.selectedIndex = selected;
  list.addEventListener("change", () => choose(list.selectedIndex));
  return html("label", { class: "chooser" }, label, list);
}

/** @param {([string, string] | false)[]} entries the class of each swatch, and what it means */
export function legend(entries) {
  const items = entries.map((it) => it && html("li", {}, html("i", { class: it[0] }), it[1]));
  return html("ul", { class: "legend" }, ...items);
}

/**
 * A message, with what it quotes in backticks set as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));
}

/**
 * Says what a view leaves out.
 * @param {string} text
 */
export function omission(text) {
  return html("p", { class: "omission" }, text);
}

/**
 * Scrolls a pane, and only the pane, until one of `rows` can be seen.
 * @param {HTMLElement} pane
 * @param {HTMLElement[]} rows
 */
export function reveal(pane, rows) {
  const margin = pane.clientHeight / 8;
  /** @param {HTMLElement} row */
  const isSeen = ({ offsetTop }) =>
    offsetTop > pane.scrollTop + margin && offsetTop < pane.scrollTop + pane.clientHeight - margin;
  if (rows.length > 0 && !rows.some(isSeen)) pane.scrollTop = rows[0].offsetTop - 2 * margin;
}

/**
 * A view with nothing to draw.
 * @param {string} reason
 * @returns {import("./data.js").View}
 */
export function emptyView(reason) {
  return { element: html("p", { class: "empty" }, reason), steps: 1, show: () => reason };
}
