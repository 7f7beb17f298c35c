// Numbers and names as the captions say them.

/** @import { Buffer, Dim } from "./data.js" */

/** @param {number} value */
export function digits(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} one
 */
export function counted(count, one, many = `${one}s`) {
  return `${digits(count)} ${count === 1 ? one : many}`;
}

/** @param {number} bytes */
export function byteSize(bytes) {
  if (bytes < 10 * 1024) return counted(bytes, "byte");
  const [unit, name] = bytes < 1024 * 1024 ? [1024, "KiB"] : [1024 * 1024, "MiB"];
  return `${digits(Math.round((bytes / unit) * 10) / 10)} ${name}`;
}

/** @param {number} microseconds */
export function duration(microseconds) {
  const thousands = Number(microseconds >= 999.5) + Number(microseconds >= 999500);
  const value = (microseconds / 1000 ** thousands).toLocaleString("en-US", {
    maximumSignificantDigits: 3,
  });
  return `${value} ${["µs", "ms", "s"][thousands]}`;
}

/**
 * What follows a count of sectors.
 * @param {number} sectors
 * @param {number} fewest
 */
export function againstFewest(sectors, fewest) {
  return sectors > fewest ? ` where ${digits(fewest)} would do` : ", the fewest possible";
}

/** @param {string[]} names */
export function listed(names) {
  return new Intl.ListFormat("en-GB").format(names);
}

/**
 * How many of x, y and z are in use.
 * @param {Dim} size
 */
export function rank(size) {
  return Math.max(1, size.findLastIndex((length) => length > 1) + 1);
}

/** @param {Dim} size */
export function extent(size) {
  return size.slice(0, rank(size)).join("×");
}

/**
 * @param {Dim} index
 * @param {Dim} size
 */
export function position(index, size) {
  return rank(size) === 1 ? String(index[0]) : `(${index.slice(0, rank(size)).join(", ")})`;
}

/**
 * The block or the thread with a number, counted with x first.
 * @param {number} number
 * @param {Dim} size
 * @returns {Dim}
 */
export function coordinates(number, [x, y]) {
  return [number % x, Math.floor(number / x) % y, Math.floor(number / (x * y))];
}

/**
 * An element as the kernel's author would write it. The first index may be out of range.
 * @param {Buffer} buffer
 * @param {number} at
 */
export function elementName({ name, shape }, at) {
  const indices = [at];
  for (const size of shape.slice(1).reverse()) {
    const outer = Math.floor(indices[0] / size);
    indices.splice(0, 1, outer, indices[0] - outer * size);
  }
  return `${name}[${indices.join(", ")}]`;
}

/** @type {(path: string, line: number) => string} */
export const placeName = (path, line) => `${path.match(/[^/\\]*(\/mod\.rs)?$/)?.[0]}:${line}`;
