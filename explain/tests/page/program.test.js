// The page of a whole program.

import assert from "node:assert/strict";
import { test } from "node:test";
import { PHONE, simulate, texts, unseen } from "./support.js";

test("a program's operations stand in order, across its streams and its buffers' lives", async () => {
  const page = await simulate("streams.cu -- 0", 1);
  assert.deepEqual(await texts(page, ".names span"), [
    ...["host", "default stream", "stream 1", "stream 2"],
    ...["in", "out"],
  ]);
  const rows = await page.locator("#timeline ol > li").evaluateAll((all) =>
    all.map((row) => {
      const lanes = [...row.querySelectorAll(".lanes span")];
      const look = (/** @type {Element} */ it) => it.firstElementChild?.className ?? it.className;
      const stream = lanes.findIndex((lane) => lane.firstChild);
      return [row.querySelector("b")?.textContent, stream, ...lanes.slice(4).map(look)];
    }),
  );
  assert.deepEqual(rows, [
    ["The allocation of in", 0, "born", ""],
    ["The copy of 128 bytes from the host to in", 1, "writing", ""],
    ["The allocation of out", 0, "alive", "born"],
    ["The launch of twice", 2, "reading", "writing"],
    ["The launch of twice", 3, "writing", "reading"],
    ["The freeing of in", 0, "gone", "alive"],
    ["The reset of the device", 0, "", "gone"],
  ]);
  assert.match(await page.locator(".faulty").innerText(), /<b>not ordered<\/b>.*race at streams/s);
});

test("a long program keeps its ends and its findings, and fits a phone", async () => {
  const page = await simulate("streams.cu -- 1000", 1, PHONE);
  assert.deepEqual(await texts(page, ".gap"), [
    "Left out: 228 operations.",
    "Left out: 746 operations.",
  ]);
  await page.getByRole("link", { name: "Show the operation" }).first().click();
  assert.match(await page.locator(":target").innerText(), /stream 2.*streams\.cu:17.*race/s);
  assert.deepEqual(await page.evaluate(unseen), []);
});
