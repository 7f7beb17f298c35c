// One request as a drawing: 32 lanes, joined to the sectors or the banks that they touch.

import { NARROW, svg } from "./dom.js";
import { digits, elementName } from "./words.js";

/** @import { Access, Buffer } from "./data.js" */

const LANES = 32;
const BANKS = 32;
const WORD_BYTES = 4;
const SECTOR_BYTES = 32;
/** An address this near to a buffer's, or to null, was aimed at it. */
const REACH = 2 ** 32;
const SECTOR_WORDS = SECTOR_BYTES / WORD_BYTES;

/** The drawing's measurements, in its own units, which are about a pixel. */
const PLAN = { top: 22, row: 13.5, box: 11.5 };
const across = () =>
  NARROW.matches
    ? { width: 340, lane: 24, target: 110, word: 14, characters: 16 }
    : { width: 560, lane: 36, target: 270, word: 19, characters: 19 };

/** @param {number} row */
function rowTop(row) {
  return PLAN.top + row * PLAN.row;
}

/** @type {(x: number, row: number, text: string, kind?: string) => SVGElement} */
const rowLabel = (x, row, text, kind = "") =>
  svg("text", { x, y: rowTop(row) + PLAN.box / 2, class: kind }, text);

/** @type {(x: number, row: number, width: number, kind: string) => SVGElement} */
const rowBox = (x, row, width, kind) =>
  svg("rect", { x, y: rowTop(row), width, height: PLAN.box, rx: 2, class: kind });

/** @param {Iterable<number>} values */
function ascending(values) {
  return [...new Set(values)].sort((a, b) => a - b);
}

/**
 * Every 4-byte word that some lane touches.
 * @param {Access} access
 */
function touchedWords({ offsets, bytes }) {
  const words = Array.from({ length: Math.ceil(bytes / WORD_BYTES) }, (_, word) => word);
  return ascending(
    offsets.flatMap((at) => (at === null ? [] : words.map((w) => Math.floor(at / WORD_BYTES) + w))),
  );
}

/**
 * A request with only some of its lanes.
 * @param {Access} access
 * @param {number} lanes a bit for each
 * @returns {Access}
 */
function only(access, lanes) {
  return { ...access, offsets: access.offsets.map((at, i) => ((lanes >>> i) & 1 ? at : null)) };
}

/**
 * The lanes whose access the simulator did not carry out.
 * @param {Access} access
 */
function skippedLanes({ finding, faulty }) {
  return finding === "out-of-bounds" || finding === "misaligned" ? faulty : 0;
}

/**
 * What lies at an offset of a request. Its lanes need not all go to one buffer.
 * @param {Access} access
 * @param {Buffer[]} buffers
 * @param {number} offset
 */
function targetName({ shared, buffer: own }, buffers, offset) {
  if (shared) return `byte ${offset}`;
  const address = (own === null ? 0 : buffers[own].address) + offset;
  const buffer = buffers.find((it) => Math.abs(address - it.address) < REACH);
  if (buffer) {
    return elementName(buffer, Math.floor((address - buffer.address) / buffer.element_bytes));
  }
  if (Math.abs(address) >= REACH) return "in no buffer";
  return address === 0 ? "null" : `null ${address < 0 ? "−" : "+"} ${Math.abs(address)}`;
}

/**
 * @typedef {object} Targets
 * @property {string} heading
 * @property {SVGElement[]} shapes
 * @property {(offset: number) => number} rowOf
 */

/**
 * A row for each sector, centred, with a gap wherever memory is skipped.
 * @param {Access} access
 * @param {Buffer[]} buffers
 * @returns {Targets}
 */
function sectorTargets(access, buffers) {
  const plan = across();
  const starts = ascending(access.offsets.filter((at) => at !== null));
  const flawed = only(access, access.faulty | access.wrong).offsets;
  const sectors = ascending(starts.map((at) => Math.floor(at / SECTOR_BYTES)));
  const skips = sectors.map((sector, i) => i > 0 && sector !== sectors[i - 1] + 1);
  const gaps = skips.filter(Boolean).length;
  const gap = gaps && Math.min(4, (LANES - sectors.length) / gaps);
  let next = (LANES - sectors.length - gap * gaps) / 2;
  const rows = skips.map((skip) => (next += skip ? gap + 1 : 1) - 1);
  const width = SECTOR_WORDS * plan.word;
  const shapes = sectors.flatMap((sector, i) => {
    const boxes = Array.from({ length: SECTOR_WORDS }, (_, word) => {
      const [x, byte] = [plan.target + word * plan.word, sector * SECTOR_BYTES + word * WORD_BYTES];
      const perByte = (plan.word - 2) / WORD_BYTES;
      const pieces = starts.flatMap((at) => {
        const [from, to] = [Math.max(0, at - byte), Math.min(WORD_BYTES, at + access.bytes - byte)];
        return from < to ? [{ from, to, kind: flawed.includes(at) ? "wrong" : "used" }] : [];
      });
      const isWhole = pieces.reduce((sum, { from, to }) => sum + to - from, 0) >= WORD_BYTES;
      return [...(isWhole ? [] : [{ from: 0, to: WORD_BYTES, kind: "wasted" }]), ...pieces].map(
        ({ from, to, kind }) => rowBox(x + from * perByte, rows[i], (to - from) * perByte, kind),
      );
    });
    const wanted = starts.filter((at) => Math.floor(at / SECTOR_BYTES) === sector);
    const name = `${targetName(access, buffers, wanted[0])}${wanted.length > 1 ? " …" : ""}`;
    const label = name.length > plan.characters ? name.replace(/.*\[/, "[") : name;
    const parts = [svg("g", { class: "sector" }, ...boxes.flat())];
    parts.push(rowLabel(plan.target + width + 6, rows[i], label));
    const skipped = (sector - sectors[i - 1] - 1) * SECTOR_BYTES;
    if (skips[i] && gap >= 2 && skipped < REACH) {
      const middle = (rows[i] + rows[i - 1]) / 2;
      parts.push(
        rowLabel(plan.target + width / 2, middle, `${digits(skipped)} bytes between`, "middle"),
      );
    }
    return parts;
  });
  const rowOf = (/** @type {number} */ at) => rows[sectors.indexOf(Math.floor(at / SECTOR_BYTES))];
  return { heading: "32-byte sectors", shapes, rowOf };
}

/**
 * The words that find their bank taken. Wide accesses go 128 bytes' worth of lanes at a time, and
 * only lanes that go together can conflict.
 * @param {Access} access
 */
function waitingWords(access) {
  const together = (BANKS * WORD_BYTES) / Math.max(WORD_BYTES, access.bytes);
  const waiting = new Set();
  for (let lane = 0; lane < LANES && access.bank_conflicts > 0; lane += together) {
    const taken = new Set();
    const offsets = access.offsets.slice(lane, lane + together);
    for (const word of touchedWords({ ...access, offsets })) {
      if (taken.has(word % BANKS)) waiting.add(word);
      taken.add(word % BANKS);
    }
  }
  return waiting;
}

/**
 * A row for each bank, holding the different words asked of it. A bank serves one word a pass.
 * Lanes share a word that they load or store, but each needs a pass of its own to update it.
 * @param {Access} access
 * @returns {Targets}
 */
function bankTargets(access) {
  const plan = across();
  const served = only(access, ~skippedLanes(access));
  const byLane = () => served.offsets.flatMap((_, lane) => touchedWords(only(served, 1 << lane)));
  const words = access.turns > 1 ? byLane() : touchedWords(served);
  const faulty = touchedWords(only(served, access.faulty));
  const queues = Array.from({ length: BANKS }, (_, b) => words.filter((w) => w % BANKS === b));
  const waiting = waitingWords(served);
  const room = plan.width - plan.target - plan.lane - 4;
  const pitch = Math.min(plan.word, room / Math.max(...queues.map(({ length }) => length)));
  const shapes = queues.flatMap((queue, bank) => [
    rowBox(plan.target, bank, plan.lane, queue.length ? "lane" : "lane off"),
    rowLabel(plan.target + plan.lane / 2, bank, String(bank), "middle"),
    ...queue.map((word, place) => {
      const waits = waiting.has(word) || queue.indexOf(word) < place;
      const kind = faulty.includes(word) ? "wrong" : waits ? "conflict" : "used";
      return rowBox(plan.target + plan.lane + 4 + place * pitch, bank, pitch - 2, kind);
    }),
  ]);
  const rowOf = (/** @type {number} */ at) => Math.floor(at / WORD_BYTES) % BANKS;
  return { heading: "Banks, and words wanted", shapes, rowOf };
}

/**
 * @param {Access} access
 * @param {Buffer[]} buffers
 * @param {string} description for those who cannot see it
 */
export function requestDrawing(access, buffers, description) {
  const plan = across();
  const targets = access.shared ? bankTargets(access) : sectorTargets(access, buffers);
  const actor = access.bulk_bytes ? "Piece" : "Lane";
  const lanes = access.offsets.map((offset, lane) => {
    const isFlawed = ((access.faulty | access.wrong) >>> lane) & 1;
    const group = svg(
      "g",
      { class: isFlawed ? "wire flawed" : "wire" },
      rowBox(1, lane, plan.lane, offset === null ? "lane off" : "lane"),
      rowLabel(1 + plan.lane / 2, lane, String(lane), "middle"),
    );
    if (offset === null) return group;
    group.append(svg("title", {}, `${actor} ${lane}: ${targetName(access, buffers, offset)}`));
    if (access.shared && (skippedLanes(access) >>> lane) & 1) {
      group.append(rowLabel(plan.lane + 4, lane, access.finding ?? "", "stray"));
      return group;
    }
    const [from, to] = [lane, targets.rowOf(offset)].map((row) => rowTop(row) + PLAN.box / 2);
    const bend = (plan.lane + plan.target) / 2;
    const d = `M${plan.lane + 1} ${from}C${bend} ${from} ${bend} ${to} ${plan.target} ${to}`;
    group.append(svg("path", { d }));
    return group;
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${plan.width} ${rowTop(LANES)}`, role: "img", "aria-label": description },
    svg("text", { x: 1, y: 8, class: "heading" }, `${actor}s`),
    svg("text", { x: plan.target, y: 8, class: "heading" }, targets.heading),
    // Flaws go on top.
    ...lanes.toSorted((a, b) => Number(a.matches(".flawed")) - Number(b.matches(".flawed"))),
    ...targets.shapes,
  );
}
