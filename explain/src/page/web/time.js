// The predicted time: a bar for what each limit alone would take, against the whole.

import { html, prose } from "./dom.js";
import { duration, placeName } from "./words.js";

/** @import { PredictedLaunch, Report } from "./data.js" */

const MOST_LIMITS = 5;

/**
 * @param {PredictedLaunch} launch
 * @param {number} longest the microseconds that a full bar stands for
 */
function limitBars({ microseconds, limits }, longest) {
  /** @type {(label: string, time: number, kind: string, place?: string) => HTMLElement} */
  const bar = (label, time, kind, place = "") =>
    html(
      "li",
      {},
      html("span", {}, label, " ", html("small", {}, place)),
      html("div", {}, html("i", { class: kind, style: `width:${(100 * time) / longest}%` })),
      html("span", {}, duration(time)),
    );
  const bounds = limits.slice(0, MOST_LIMITS).map(({ limit, microseconds, lines: [top] }, at) => {
    const place = top && placeName(top.file, top.line);
    return bar(limit, microseconds, at === 0 ? "first" : "used", place);
  });
  return html("ul", { class: "limits" }, bar("all together", microseconds, "whole"), ...bounds);
}

/** A pair shares one scale. @param {Report[]} reports */
export function timeCards(reports) {
  const all = reports.flatMap(({ prediction }) => prediction?.launches ?? []);
  const longest = Math.max(...all.map((launch) => launch.microseconds));
  return reports.flatMap(({ kernel, prediction }) => {
    if (!prediction) return [];
    const { card, microseconds, is_floor: isFloor, limit, launches } = prediction;
    const parts = launches.flatMap((launch) => [
      launches.length > 1 && html("h3", {}, launch.name),
      limitBars(launch, longest),
      ...launch.advice.map((advice) => html("p", {}, ...prose(advice))),
      html("p", { class: "basis" }, launch.notes.join(" ")),
    ]);
    const about = html("small", {}, `${kernel} on the ${card}, limited by ${limit}`);
    const time = `${isFloor ? "at least " : ""}${duration(microseconds)}`;
    const heading = html("h2", {}, `Predicted ${time}`, about);
    return [html("section", { class: "card" }, heading, ...parts)];
  });
}
