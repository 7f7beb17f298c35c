// Nothing is cut, covered or too small, on a phone or a small laptop.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import {
  DEBUGGING,
  FIRST_LESSON,
  IS_FIREFOX,
  PHONE,
  VIEWS,
  caption,
  click,
  explain,
  program,
  texts,
  unseen,
} from "./support.js";

/** @import { Page } from "playwright-core" */

const LAPTOP = { width: 1366, height: 650 };

/** @type {(page: Page, selector: string) => Promise<DOMRect[]>} */
const boxes = (page, selector) =>
  page
    .locator(`${selector}:visible`)
    .evaluateAll((all) => all.map((element) => element.getBoundingClientRect().toJSON()));

/** @type {(page: Page, name: string) => Promise<void>} */
async function assertAllSeen(page, name) {
  for (const [index, view] of (await texts(page, "#tabs button")).entries()) {
    await page.keyboard.press(String(index + 1));
    if (view === "Memory") for (const key of ["End", "ArrowLeft"]) await page.keyboard.press(key);
    assert.match(await caption(page), /^(?!.*(undefined|NaN|null)).+\.$/);
    assert.deepEqual(await page.evaluate(unseen), [], `${name}, ${view}`);
  }
}

test("every view of every kernel draws, and all of it can be seen on a phone", async () => {
  const listing = spawnSync(program, ["kernels", "--json"], { encoding: "utf8" }).stdout;
  /** @type {{ name: string }[]} */
  const kernels = JSON.parse(listing);
  // To save time, Firefox takes one of each layout.
  const names = IS_FIREFOX ? ["add-wide", "naive", "split-f16"] : kernels.map(({ name }) => name);
  for (const flags of [...names, "naive --shape 0"]) {
    const page = await explain(flags, 0, PHONE);
    await assertAllSeen(page, flags);
    await page.close();
  }
});

test("so can long values, in any shape, with findings and wrong elements", async () => {
  for (const shape of ["64", "8x8", "4x16"]) {
    const launch = `${DEBUGGING} square<float> --grid 1 --arg f32[${shape}]=random --arg f32[${shape}]`;
    await explain(`${launch} --block 64 --arg i32=64 --save 0=right.npy`);
    const page = await explain(`${launch} --block 96 --arg i32=96 --expect 1=right.npy`, 1, PHONE);
    await assertAllSeen(page, shape);
    await click(page, "Memory");
    assert.equal((await texts(page, ".device .printed i")).filter(Boolean).length, 128);
  }
});

test("in the first lesson, each element stands under its operands", async () => {
  for (const viewport of [{ width: 1280, height: 800 }, PHONE]) {
    const page = await explain(FIRST_LESSON, 0, viewport);
    await click(page, "Copy back");
    const [a, b, c] = await Promise.all(
      [..."abc"].map(async (name) =>
        (await boxes(page, `.device [data-name=${name}] i`)).map(({ left }) => left),
      ),
    );
    assert.deepEqual([b, c], [a, a]);
    assert.ok(viewport === PHONE || new Set(a).size === 16);
  }
});

test("a square matrix is square", async () => {
  for (const viewport of [PHONE, LAPTOP]) {
    const page = await explain("naive --shape 64", 0, viewport);
    await click(page, "Copy back");
    const [first, ...rest] = await boxes(page, ".device [data-name=a] i");
    const last = rest[rest.length - 1];
    assert.ok(last.right > first.right);
    assert.equal(last.right - first.left, last.bottom - first.top);
  }
});

test("on a phone the counters and threads are in sight, and labels and targets are large", async () => {
  const page = await explain("shared-tiles --shape 32", 0, PHONE);
  const wide = await explain("add-element", 0, PHONE);
  await click(page, "Source");
  await click(wide, "Grid");
  const seen = [...(await boxes(page, ".figure")), ...(await boxes(wide, ".flat i"))];
  assert.ok(seen.length > 256 && seen.every(({ right }) => right <= PHONE.width));

  await click(page, "Warp");
  const labels = await boxes(page, "svg text");
  assert.ok(labels.length > 32 && labels.every(({ height }) => height >= 11));
  const targets = await boxes(page, ":is(button, select, input)");
  assert.ok(targets.every(({ width, height }) => Math.min(width, height) >= 44));
});

test("on a small laptop each view fits above the player", async () => {
  const page = await explain("naive --vs coalesced", 0, LAPTOP);
  for (const view of VIEWS) {
    await click(page, view);
    const [[content], [player]] = [await boxes(page, "#stage > *"), await boxes(page, ".player")];
    assert.ok(content.bottom <= player.top + 1 && player.bottom <= LAPTOP.height + 1, view);
  }
});
