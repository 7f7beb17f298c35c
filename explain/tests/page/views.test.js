// What each view says about a run.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  DEBUGGING,
  FIRST_LESSON,
  VIEWS,
  caption,
  click,
  explain,
  pickThread,
  folder,
  texts,
} from "./support.js";

test("memory: the output fills in, is copied back, and outlives the free", async () => {
  const page = await explain(FIRST_LESSON);
  /** @param {string} side */
  const results = (side) => texts(page, `.${side} [data-name=c] :is(.result, .writing)`);
  await click(page, "Launch");
  for (const written of [0, 4, 8, 12, 16]) {
    assert.equal((await results("device")).length, written);
    assert.deepEqual(await results("host"), []);
    await click(page, "Step forward");
  }
  assert.equal(await page.locator(".arrow.out.now").count(), 1);
  await click(page, "Step forward");
  assert.deepEqual(
    await results("host"),
    Array.from({ length: 16 }, (_, i) => String(11 * i)),
  );
  assert.equal(await page.locator(".device i:visible").count(), 0);
});

test("time: a pair's limits are drawn to one scale, and called predictions", async () => {
  const page = await explain("naive --vs coalesced --shape 64x64x512");
  const headings = await texts(page, "#time h2");
  assert.match(headings[0], /^Predicted [\d.]+ µs.*naive on the H100, limited by L1/s);
  const widths = await page
    .locator("#time .whole")
    .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().width));
  assert.ok(widths[0] > 2 * widths[1], String(widths));
  assert.match((await texts(page, "#time .limits li"))[1], /L1\s+naive\.rs:\d+/);
});

test("grid: blocks land in a seeded order, and threads work out their index", async () => {
  const page = await explain("add-element --shape 1000 --sms 2");
  await click(page, "Grid");
  await page.locator(".blocks").getByText("3").click();
  assert.match(await caption(page), /writes c\[768–999\]\. 24 of its 256 threads stay idle/);
  assert.equal(await page.locator(".flat .idle").count(), 24);
  await page.locator(".flat").getByText("999").hover();
  assert.deepEqual(await texts(page, ".sum b"), ["3", "256", "231", "999"]);
  await pickThread(page, 232);
  assert.match(await page.locator(".picker").innerText(), /lane 8 of warp 7, and is idle/);
  assert.deepEqual(await texts(page, ".queues b"), ["SM 0", "SM 1"]);

  const orders = [];
  for (const seed of [1, 2]) {
    const page = await explain(`add-element --shape 64 --block 4 --seed ${seed}`);
    await click(page, "Grid");
    orders.push(await texts(page, ".queues .block"));
  }
  assert.notDeepEqual(orders[0], orders[1]);
  assert.deepEqual(orders[0].toSorted(), orders[1].toSorted());
});

test("warp: two kernels' lanes are joined to their sectors, side by side", async () => {
  const page = await explain("naive --vs coalesced");
  /** @param {string} selector */
  const counts = (selector) =>
    Promise.all([0, 1].map((i) => page.locator(".warp svg").nth(i).locator(selector).count()));
  assert.deepEqual(await counts(".wire path"), [32, 32]);
  assert.deepEqual(await counts(".sector"), [16, 2]);
  await page.getByRole("button", { name: "store to c" }).first().click();
  assert.deepEqual(await counts(".sector"), [16, 4]);
  assert.deepEqual(await counts(".wasted"), [96, 0]);
  assert.deepEqual(await texts(page, ".bar b"), ["139,264", "2,048", "32,768", "512"]);
});

test("source: a line shows its counters and its PTX", async () => {
  const page = await explain("naive --vs coalesced");
  await click(page, "Source");
  assert.match(
    await page.locator(".source-pane [aria-current]").innerText(),
    /a\[\(row, p\)\].*131,072/s,
  );
  await page.getByLabel("Kernel").selectOption("coalesced");
  await page.getByText("c[(row, col)] = sum").click();
  assert.match(await caption(page), /128 requests for 512 sectors, the fewest possible/);
  assert.match((await texts(page, ".ptx-pane [aria-current] code")).join("\n"), /^st\./m);
});

test("a user's PTX: bank conflicts and findings are drawn, and its text stays text", async () => {
  const markup = "</script><img src=x onerror=alert(1)><!--";
  const fixture = (/** @type {string} */ name) => readFileSync(join(folder, name), "utf8");
  const source = fixture("reverse.cu").replace("out[i] =", `/* ${markup} */ out[i] =`);
  writeFileSync(join(folder, "reverse.cu"), source);
  writeFileSync(join(folder, "<b>.ptx"), fixture("reverse.ptx"));
  const launch = "--entry reverse --grid 1 --block 64 --arg f32[64]=1 --arg f32[64] --arg i32=8";
  const page = await explain(`--ptx <b>.ptx ${launch} --arg i32=0`, 1);

  assert.match(await page.locator("#findings").innerText(), /race/);
  assert.ok((await page.locator(".source").innerText()).includes(markup));
  assert.match(await page.locator("h1").innerText(), /<b>\.ptx/);
  assert.equal(await page.locator("img, h1 b").count(), 0);
  await click(page, "Warp");
  await click(page, "store to shared memory");
  assert.match(await page.locator(".price").innerText(), /^race in lane \d+, and 7 bank conflicts/);
  assert.equal(await page.locator("svg .conflict").count(), 28);
});

test("a large launch is sampled, and its totals stay exact", async () => {
  const page = await explain("add-element --shape 400000 --block 64");
  assert.deepEqual(await texts(page, ".bar b"), ["100,000", "50,000"]);
  await click(page, "Copy back");
  assert.equal(await page.locator(".device [data-name=c] .blank").count(), 0);
  await click(page, "Grid");
  assert.match(await page.locator(".grid h2").first().innerText(), /sampled from 6,250 blocks/);
});

test("a long kernel in a long file still fits", async () => {
  const loads = Array.from(
    { length: 2000 },
    (_, i) => `.loc 1 ${i + 1} 0\nld.global.f32 %f, [%p];`,
  );
  const head = ".version 7.0\n.target sm_75\n.address_size 64\n.entry long(.param .u64 p) {";
  const body = [".reg .b64 %p; .reg .f32 %f; ld.param.u64 %p, [p];", ...loads, "ret; }"];
  writeFileSync(join(folder, "long.ptx"), [head, ...body, '.file 1 "long.cu"'].join("\n"));
  // Escaped, a thousand of these lines are more than a page may hold.
  writeFileSync(join(folder, "long.cu"), `${"<".repeat(400)}\n`.repeat(loads.length));
  const page = await explain("--ptx long.ptx --entry long --grid 1 --block 1 --arg f32[1]=1");
  assert.deepEqual(await texts(page, ".bar b"), ["2,000", "0"]);
  await click(page, "Source");
  assert.match(await page.locator(".omission").innerText(), /^Left out: 1,\d{3} lines/);
});

test("a counter goes through the values that it had, and its atomics are in the totals", async () => {
  const page = await explain(`${DEBUGGING} count --grid 1 --block 128 --arg i32[1]=0`);
  await click(page, "Launch");
  for (const value of ["0", "32", "64", "96", "128"]) {
    assert.deepEqual(await texts(page, ".device i"), [value]);
    await click(page, "Step forward");
  }
  assert.match(await page.locator("#summary").innerText(), /4 sectors updated by atomics/);
  assert.match(await page.locator(".device figcaption").innerText(), / 1 element$/);
  await click(page, "Warp");
  assert.match(await caption(page), /to update arg0/);
});

test("a run that a trap stopped says so in every view, and copies nothing back", async () => {
  const page = await explain(`${DEBUGGING} give_up --grid 8 --block 32 --arg i32[256]`, 1);
  assert.deepEqual(await texts(page, "#findings li code"), ["give_up"]);
  for (const view of VIEWS) {
    await click(page, view);
    assert.match(await page.locator("main").innerText(), /stopped at debugging\.cu:\d+ \(trap\)/);
    assert.doesNotMatch(await page.locator("body").innerText(), /whole run|Copy back|`/);
  }
  await click(page, "Memory");
  await page.keyboard.press("End");
  assert.match(await caption(page), /^The run stops/);
});

test("warp opens on the request at fault, however deep in the run", async () => {
  const page = await explain(`${DEBUGGING} stray --grid 9 --block 64 --arg f32[576]`, 1);
  await click(page, "Warp");
  assert.equal(await page.getByLabel("Warp").inputValue(), "block 5, warp 1, at fault");
  assert.match(await page.locator(".where").innerText(), /request 91 of 100/);
  assert.equal(await page.locator("svg .wrong").count(), 1);
});

test("warp sets like beside like, though one kernel makes more requests", async () => {
  const page = await explain("pipelined --vs register-tiles");
  for (const side of [0, 1]) {
    for (const deed of ["store to c", "load from a"]) {
      await page.getByRole("button", { name: deed }).nth(side).click();
      assert.deepEqual(await texts(page, ".warp [aria-pressed=true]"), [deed, deed]);
      assert.equal(await page.locator(".warp svg").count(), 2);
    }
  }
});

test("the page says which buffers and instructions it leaves out", async () => {
  const parameters = Array.from({ length: 10 }, (_, i) => `.param .u64 p${i}`);
  const lines = Array.from({ length: 20 }, (_, i) => `.loc 1 ${i + 1} 0\n`);
  const ptx = `.version 7.0\n.target sm_75\n.address_size 64\n.entry wide(${parameters}) {
    .reg .b64 %p; ld.param.u64 %p, [p9];
    ${lines.map((line) => line + "st.global.u32 [%p], 7;\n".repeat(100)).join("")} }
    .file 1 "wide.cu"`;
  writeFileSync(join(folder, "wide.ptx"), ptx);
  const page = await explain(`--ptx wide.ptx --grid 1 --block 1${" --arg i32[1]=0".repeat(10)}`);
  assert.deepEqual(await texts(page, ".omission"), ["Left out: 2 buffers, arg7 and arg8."]);
  await click(page, "Copy back");
  assert.deepEqual(await texts(page, ".host [data-name=arg9] i"), ["7"]);

  await click(page, "Source");
  assert.match(await caption(page), /100 PTX instructions, with 36 left out/);
  assert.equal(await page.locator(".ptx-pane [aria-current]").count(), 64);
  // Laying out every instruction of a long kernel freezes the page.
  assert.ok((await page.locator(".ptx-pane tr").count()) < 400);
});

test("a warning and a difference between two entries are listed", async () => {
  const warned = await explain(`${DEBUGGING} two_barriers --grid 1 --block 64 --arg i32[64]`);
  assert.deepEqual(await texts(warned, "#findings summary"), ["Found: 1 warning"]);
  const launch = "--grid 1 --block 64 --arg f32[64]=ramp --arg f32[64] --arg i32=64";
  const pair = await explain(`${DEBUGGING} square<float> --vs square_badly ${launch}`);
  assert.match((await texts(pair, "#findings li"))[0], /^arg1\[40\] is 1600 after/);
});
