// No picture shows what did not happen, or hides what did.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PICTURES, caption, click, explain, pickThread, texts } from "./support.js";

const ONE_WARP = "--grid 1 --block 32";

test("a cell is drawn as written only once all its elements are", async () => {
  for (const [blocks, stride, partly, whole] of [
    [8, 2, 1024, 0],
    [16, 1, 0, 1024],
  ]) {
    const launch = `--grid ${blocks} --block 256 --arg f32[4096] --arg i32=${stride} --arg f32=1`;
    const page = await explain(`${PICTURES} fill ${launch}`);
    await click(page, "Copy back");
    assert.equal(await page.locator(".host .result.partly").count(), partly);
    assert.equal(await page.locator(".host .result:not(.partly)").count(), whole);
    assert.equal((await caption(page)).includes("Nothing wrote 2,048 of its"), partly > 0);
  }
});

test("an access through null, or before a shared array, is a fault and leaves no result", async () => {
  for (const { flags, lanes, label } of [
    { flags: `through_null ${ONE_WARP} --arg f32[32] --arg u64=0`, lanes: 32, label: "null …" },
    { flags: `before_shared ${ONE_WARP} --arg f32[32]`, lanes: 1, label: "out-of-bounds" },
  ]) {
    const page = await explain(`${PICTURES} ${flags}`, 1);
    await click(page, "Warp");
    assert.match(await page.locator(".price").innerText(), /^out-of-bounds in/);
    assert.equal(await page.locator(".flawed").count(), lanes);
    assert.ok((await texts(page, "svg text")).includes(label));

    await click(page, "Memory");
    assert.match(await caption(page), /\(out-of-bounds\), there is no sound result/);
    assert.equal(await page.locator(".device .unsound").count(), 32);
    assert.equal(await page.locator("[data-phase=copy-out], .host :is(.result)").count(), 0);
  }
});

test("grid names the elements that a block and a thread touch", async () => {
  for (const [flags, block, thread] of [
    [
      "add-wide --shape 1000",
      "reads a[0–999] and b[0–999], and writes c[0–999]",
      "reads a[4–7] and b[4–7], and writes c[4–7]",
    ],
    ["add-grid-stride --shape 40000 --sms 1", "elements from c[0] to", "from c[1] to"],
    ["naive --shape 32", "b[0–31, 0–15], and writes c[0–15, 0–15]", "a[1, 0–31] and b[0–31, 0]"],
  ]) {
    const page = await explain(flags);
    await click(page, "Grid");
    await page.locator(".blocks .block").first().click();
    await pickThread(page, 1);
    const [said, [own]] = [await caption(page), await texts(page, ".touches")];
    assert.ok(said.includes(block) && own.includes(thread), `${said} ${own}`);
  }
});

test("a bulk copy is one request, with its size", async () => {
  const page = await explain("split-f16");
  await click(page, "Warp");
  const label = (await texts(page, ".warp option")).find((it) => it.endsWith("bulk copies"));
  await page.getByLabel("Warp").selectOption({ label });
  await click(page, "bulk load from scratch");
  assert.match(
    await page.locator(".price").innerText(),
    /^\d+ KiB in one copy, of which 512 bytes/,
  );
  assert.equal(await page.locator(".sector").count(), 16);
});

test("what a kernel prints is shown, as text", async () => {
  const page = await explain(`${PICTURES} greet --grid 1 --block 2 --arg i32[2]`);
  await click(page, "Printed 2 lines");
  assert.deepEqual(await texts(page, "#printed pre"), ["<b>thread 0</b>\n<b>thread 1</b>"]);
});

test("atomics on one word take turns", async () => {
  const page = await explain(`${PICTURES} one_word ${ONE_WARP} --arg i32[1]`);
  await click(page, "Warp");
  await click(page, "update shared memory");
  assert.deepEqual(await texts(page, ".price"), ["32 lanes take turns at one address"]);
  assert.equal(await page.locator("svg .conflict").count(), 31);
  const notes = await texts(page, ".notes li");
  assert.match(notes.find((it) => it.includes("updates")) ?? "", /address\. Up to 32 lanes take/);
});

test("a tile is advised for reloaded data, and not for a flag that is polled", async () => {
  const spin = await explain(`${PICTURES} spin --grid 1 --block 64 --arg i32[32]=0`, 0);
  const reloads = async (/** @type {typeof spin} */ page) =>
    (await texts(page, ".notes li")).find((it) => it.startsWith("On average")) ?? "";
  assert.match(await reloads(spin), /100 times\.$/);
  assert.match(await reloads(await explain("naive --shape 32")), /share it\.$/);
});
