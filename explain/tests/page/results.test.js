// From a wrong result to the thread and the line that wrote it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { DEBUGGING, PICTURES, caption, click, explain, step, texts, view } from "./support.js";

/**
 * The page of `twice`, with 3 of every 48 elements wrong.
 * @param {number} blocks
 * @param {number} threads
 */
async function flawed(blocks, threads) {
  const type = `i32[${blocks * threads}]`;
  const launch = `${PICTURES} twice --grid ${blocks} --block ${threads} --arg ${type}=ramp --arg ${type}`;
  await explain(`${launch} --arg i32=0 --save 1=right.npy`);
  return explain(`${launch} --arg i32=1 --expect 1=right.npy`, 1);
}

/** @type {(page: import("playwright-core").Page) => Promise<void>} */
async function backToResult(page) {
  await page.goBack();
  await page.locator(".results").waitFor();
}

test("every wrong element is marked, with both values and its writer", async () => {
  const page = await flawed(6, 8);
  assert.equal(await view(page), "Result");
  assert.deepEqual(await texts(page, ".elements .runs > *"), [
    ...["arg1[5]", "11", "10", "block 0, thread 5, pictures.cu:13"],
    ...["arg1[22]", "45", "44", "block 2, thread 6, pictures.cu:13"],
    ...["arg1[23]", "47", "46", "block 2, thread 7, pictures.cu:13"],
  ]);
  assert.deepEqual(await texts(page, ".cells .wrong"), ["11", "45", "47"]);
  assert.deepEqual(await texts(page, ".passed"), []);

  await click(page, "Memory");
  assert.deepEqual(await texts(page, ".host .wrong"), ["11", "45", "47"]);
  await page.locator(".device .wrong").nth(1).click();
  assert.match(await caption(page), /^arg1\[22\] is 45 and should be 44\./);
});

test("a wrong element deep in a large grid leads to its line, its thread and its request", async () => {
  const page = await flawed(1200, 8);
  await page.getByText("arg1[1078]").click();
  await click(page, "Show its line");
  assert.match(await page.locator(".flagged[aria-current]").innerText(), /2 \* in\[i\]/);
  assert.match(await caption(page), /It wrote 600 wrong elements/);
  await backToResult(page);

  await click(page, "Show its thread");
  assert.deepEqual(await texts(page, ".sum b"), ["134", "8", "6", "1,078"]);
  assert.deepEqual(await texts(page, ".touches"), ["It reads arg0[1078], and writes arg1[1078]."]);
  await backToResult(page);

  await click(page, "Show its request");
  assert.equal(await page.getByLabel("Warp").inputValue(), "block 134, warp 0, wrong");
  assert.deepEqual(await texts(page, ".flawed text"), ["6", "7"]);
  await backToResult(page);

  await click(page, "400 later");
  await page.keyboard.press("End");
  assert.equal(await step(page), 600);
  assert.match(await caption(page), /^arg1\[9575\] .* block 1196, thread 7, pictures\.cu:13\.$/);
});

test("more wrong elements than a page can list are all marked", async () => {
  const launch = `${PICTURES} fill --grid 64 --block 512 --arg f32[32768] --arg i32=1`;
  await explain(`${launch} --arg f32=1 --save 0=right.npy`);
  const page = await explain(`${launch} --arg f32=2 --expect 0=right.npy`, 1);
  assert.equal(await page.locator(".cells .wrong").count(), 1024);
  assert.match(await page.locator(".results > .omission").innerText(), /leaves out 15,872 later/);
  await page.locator(".cells .wrong").last().click();
  assert.match(await caption(page), /^arg0\[32736\] is 2 and should be 1\./);
});

test("an element that nothing wrote is wrong, and a check that passed says so", async () => {
  const launch = `${PICTURES} fill --grid 1 --arg f32[4] --arg i32=1 --arg f32=7 --block`;
  const unchecked = await explain(`${launch} 4 --save 0=right.npy`);
  assert.deepEqual(await texts(unchecked, ".passed"), []);
  const right = await explain(`${launch} 4 --expect 0=right.npy`);
  assert.deepEqual(await texts(right, ".passed, [value=result]"), ["Result as expected"]);
  const short = await explain(`${launch} 3 --expect 0=right.npy`, 1);
  assert.equal(
    await caption(short),
    "arg0[3] is uninitialised and should be 7. No thread wrote it.",
  );
});

test("of a pair, the one that is wrong opens; with no answer, the second is set against the first", async () => {
  const launch = "--grid 1 --block 64 --arg f32[64]=ramp --arg f32[64] --arg i32=64";
  await explain(`${DEBUGGING} square<float> ${launch} --save 1=right.npy`);
  const pair = `${DEBUGGING} square<float> --vs square_badly ${launch}`;
  const checked = await explain(`${pair} --expect 1=right.npy`, 1);
  assert.match(await checked.locator(".writer code").innerText(), /i < 40/);
  assert.deepEqual(await texts(checked, ".passed"), ["maths::square<float>: result as expected"]);

  const compared = await explain(pair);
  await click(compared, "Result");
  assert.equal(await compared.locator(".cells .wrong").count(), 24);
  assert.match(await caption(compared), /^arg1\[40\] is 80 after square_badly and 1600 after/);
});
