// The player, the keys, the address and the theme.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  DEBUGGING,
  FIRST_LESSON,
  IS_FIREFOX,
  VIEWS,
  caption,
  click,
  explain,
  pickThread,
  step,
  texts,
  view,
} from "./support.js";

test("the mouse plays, pauses, steps and scrubs", async () => {
  const page = await explain(FIRST_LESSON);
  await click(page, "Step forward");
  await click(page, "Step forward");
  await click(page, "Step back");
  assert.equal(await step(page), 2);

  await click(page, "Play");
  await page.clock.runFor(4000);
  await click(page, "Pause");
  await page.clock.runFor(4000);
  assert.equal(await step(page), 4);

  await page.locator("#scrub").click();
  assert.equal(await step(page), 6);
  await click(page, "Play");
  await page.clock.runFor(60_000);
  assert.match(await caption(page), /^Free/);
  assert.equal(await page.locator("#play").innerText(), "Play");
});

test("the keyboard does the same, and changes the view", async () => {
  const page = await explain(FIRST_LESSON);
  const steps = [];
  for (const key of ["ArrowRight", "End", "ArrowRight", "ArrowLeft", "Home", "ArrowLeft"]) {
    await page.keyboard.press(key);
    steps.push(await step(page));
  }
  assert.deepEqual(steps, [2, 11, 11, 10, 1, 1]);

  for (const expected of [3, 3]) {
    await page.keyboard.press("Space");
    await page.clock.runFor(4000);
    assert.equal(await step(page), expected);
  }
  for (const [index, view] of VIEWS.entries()) {
    await page.keyboard.press(String(index + 1));
    assert.deepEqual(await texts(page, "#tabs [aria-pressed=true]"), [view]);
  }
  await page.keyboard.press("1");
  await page.reload();
  assert.equal(await step(page), 3);
});

const skip = IS_FIREFOX && "Playwright cannot change Firefox's system setting";
test("light and dark follow the system, and the button overrides it", { skip }, async () => {
  const page = await explain(FIRST_LESSON);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await click(page, "Switch between light and dark");
  assert.equal(await background(), light);
  await page.reload();
  assert.equal(await background(), light);
});

test("the address holds the kernel and the warp", async () => {
  const page = await explain("naive --vs coalesced --shape 20x20x8");
  await click(page, "Source");
  await page.getByLabel("Kernel").selectOption("coalesced");
  await page.reload();
  assert.match(await caption(page), /^coalesced\.rs/);

  await click(page, "Warp");
  const warp = page.getByLabel("Warp").last();
  await warp.selectOption({ index: 1 });
  const chosen = await warp.inputValue();
  await page.reload();
  assert.equal(await warp.inputValue(), chosen);

  await page.goto(page.url().replace(/#.*/, "#grid/999?kernel=9&launch=-1&warp=x"));
  await page.reload();
  assert.equal(await page.getByLabel("Kernel").inputValue(), "naive");
});

test("the page works in a notebook's sandboxed frame", async () => {
  const page = await explain(FIRST_LESSON);
  const source = readFileSync(new URL(page.url()), "utf8");
  await page.goto(new URL(".", page.url()).href);
  await page.setContent('<iframe sandbox="allow-scripts" width="1200" height="700"></iframe>');
  await page
    .locator("iframe")
    .evaluate((frame, text) => frame.setAttribute("srcdoc", text), source);
  const frame = page.frameLocator("iframe");
  await frame.getByRole("button", { name: "Grid", exact: true }).click();
  await frame.getByRole("button", { name: "Step forward", exact: true }).click();
  assert.equal(await frame.locator("#tabs [aria-pressed=true]").innerText(), "Grid");
  assert.equal(parseInt(await frame.locator("#position").innerText()), 2);
});

test("the address holds the launch", async () => {
  const page = await explain("split-k");
  await click(page, "Grid");
  await page.getByLabel("Launch").selectOption({ index: 1 });
  const chosen = await page.getByLabel("Launch").inputValue();
  await page.reload();
  assert.equal(await page.getByLabel("Launch").inputValue(), chosen);
});

test("Back returns to the view before, at the step where it was left", async () => {
  const page = await explain(FIRST_LESSON);
  await click(page, "Step forward");
  await click(page, "Grid");
  await click(page, "Step forward");
  await click(page, "Warp");
  for (const expected of ["Grid", "Memory"]) {
    await page.goBack();
    await page.locator("#tabs [aria-pressed=true]", { hasText: expected }).waitFor();
    assert.equal(await step(page), 2);
  }
});

test("scrubbing stays within Safari's limit, and the address ends up right", async () => {
  const page = await explain(FIRST_LESSON);
  const changes = await page.evaluateHandle(() => {
    const [changes, replace] = [{ count: 0 }, history.replaceState.bind(history)];
    history.replaceState = (...values) => (changes.count++, replace(...values));
    return changes;
  });
  for (let second = 0; second < 30; second++) {
    await page.locator("#scrub").evaluate((/** @type {HTMLInputElement} */ scrubber) => {
      for (let i = 0; i < 60; i++) {
        scrubber.valueAsNumber = i % 11;
        scrubber.dispatchEvent(new Event("input"));
      }
    });
    await page.clock.runFor(1000);
  }
  assert.ok((await changes.jsonValue()).count < 100);
  assert.equal(await page.evaluate(() => location.hash), `#memory/${await step(page)}`);
});

test("the keys work after a list has been used", async () => {
  const page = await explain("naive --vs coalesced --shape 32");
  await click(page, "Memory");
  await page.getByLabel("Kernel").focus();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("ArrowLeft");
  assert.deepEqual(
    [await page.getByLabel("Kernel").inputValue(), await step(page)],
    ["coalesced", 2],
  );
  await page.keyboard.press("Space");
  assert.equal(await page.locator("#play").innerText(), "Pause");
  await page.keyboard.press("2");
  assert.equal(await view(page), "Grid");
});

test("Space on the heading of the findings folds them", async () => {
  const page = await explain(`${DEBUGGING} give_up --grid 2 --block 32 --arg i32[64]`, 1);
  await page.locator("#findings summary").focus();
  await page.keyboard.press("Space");
  assert.equal(await page.locator("#findings li").isVisible(), false);
  assert.equal(await page.locator("#play").innerText(), "Play");
});

test("a click pins a thread, and one outside the block gets a note", async () => {
  const page = await explain("add-element --shape 256");
  await click(page, "Grid");
  const thread = (/** @type {number} */ number) => page.locator(".flat i").nth(number);
  await thread(7).click();
  await thread(99).hover();
  assert.deepEqual(await texts(page, ".sum b"), ["0", "256", "7", "7"]);
  await thread(7).click();
  await thread(99).hover();
  assert.deepEqual(await texts(page, ".sum b"), ["0", "256", "99", "99"]);

  await pickThread(page, 517);
  assert.match(await page.locator(".picker").innerText(), /is not in this block/);
  assert.equal(await page.locator(".sum:visible, .flat .chosen").count(), 0);
});

test("a pinned thread outlasts a reload, Back and a change of layout", async () => {
  const page = await explain("add-element --shape 256");
  const pinned = () => texts(page, ".flat .pinned");
  await click(page, "Grid");
  await page.locator(".flat i").nth(7).click();
  await page.reload();
  assert.deepEqual(await pinned(), ["7"]);
  await click(page, "Warp");
  await page.goBack();
  await page.locator(".flat").waitFor();
  assert.deepEqual(await pinned(), ["7"]);
  await page.setViewportSize({ width: 390, height: 800 });
  await page.locator(".flat[style*='columns:16']").waitFor();
  assert.deepEqual(await pinned(), ["7"]);
});

test("the findings stay as the reader left them", async () => {
  const page = await explain(`${DEBUGGING} stray --grid 9 --block 64 --arg f32[576]`, 1);
  const isOpen = () => page.locator("#findings li").isVisible();
  await click(page, "Warp");
  await page.locator("#findings summary").click();
  await page.getByLabel("Warp").selectOption({ index: 1 });
  assert.equal(await isOpen(), true);
  await page.reload();
  assert.equal(await isOpen(), true);
  await page.locator("#findings summary").click();
  await click(page, "Source");
  assert.equal(await isOpen(), false);
});

test("the number keys mean views, so no chip is numbered", async () => {
  const page = await explain(FIRST_LESSON);
  const chips = await page
    .locator(".phases button")
    .evaluateAll((all) =>
      all.map((it) => getComputedStyle(it, "::before").content + it.textContent),
    );
  assert.ok(chips.length > 0);
  assert.doesNotMatch(chips.join(), /\d|counter/);
});
