// The address says what is on show, as in `#grid/3?kernel=2&launch=2`. Its numbers start at 1,
// except a thread's.

/** @import { Choice } from "./data.js" */

/** Safari refuses more than 100 changes of address in 30 s. These allow 90. */
const BURST = 30;
const REFILL_MS = 500;

let credit = BURST;
let creditedAt = performance.now();
/** @type {{ hash: string, isNewEntry: boolean } | null} */
let unwritten = null;
/** @type {number | undefined} */
let retry;

function flush() {
  const now = performance.now();
  credit = Math.min(BURST, credit + (now - creditedAt) / REFILL_MS);
  creditedAt = now;
  window.clearTimeout(retry);
  if (!unwritten) return;
  if (credit < 1) {
    retry = window.setTimeout(flush, Math.ceil((1 - credit) * REFILL_MS));
    return;
  }
  credit -= 1;
  history[unwritten.isNewEntry ? "pushState" : "replaceState"](null, "", unwritten.hash);
  unwritten = null;
}

/**
 * @param {Choice} choice
 * @param {number} step
 * @param {boolean} isNewEntry whether Back should return to the address before
 */
export function writeAddress({ view, run, launch, warps, thread, findings }, step, isNewEntry) {
  // A notebook's frame has no address that it may change.
  if (location.protocol === "about:") return;
  const fields = Object.entries({ kernel: [run], launch: [launch], warp: warps })
    .filter(([, indices]) => indices.some(Boolean))
    .map(([name, indices]) => `${name}=${indices.map((index) => index + 1)}`);
  if (thread !== null) fields.push(`thread=${thread}`);
  if (findings !== null) fields.push(`findings=${findings ? "open" : "shut"}`);
  const hash = `#${view}/${step + 1}${fields.length ? "?" : ""}${fields.join("&")}`;
  unwritten = { hash, isNewEntry: isNewEntry || Boolean(unwritten?.isNewEntry) };
  flush();
}

/**
 * What the address asks for. A choice that these runs do not have becomes the first.
 * @param {import("./data.js").Run[]} runs
 * @returns {{ choice: Choice, step: number | undefined }}
 */
export function readAddress(runs) {
  const [path, query] = location.hash.slice(1).split("?");
  const [view, step] = path.split("/");
  const fields = new URLSearchParams(query);
  /** @type {(name: string, count: number, place?: number) => number} */
  const index = (name, count, place = 0) => {
    const number = parseInt(fields.get(name)?.split(",")[place] ?? "");
    return number >= 1 && number <= count ? number - 1 : 0;
  };
  const run = index("kernel", runs.length);
  const launch = index("launch", runs[run].replays.length);
  const warps = runs.map(({ replays }, i) =>
    index("warp", replays.flatMap((replay) => replay.warps).length, i),
  );
  const pinned = parseInt(fields.get("thread") ?? "");
  const thread = pinned >= 0 ? pinned : null;
  const findings = fields.has("findings") ? fields.get("findings") === "open" : null;
  unwritten = null;
  return {
    choice: { view, run, launch, warps, thread, findings },
    step: parseInt(step) > 0 ? parseInt(step) - 1 : undefined,
  };
}
