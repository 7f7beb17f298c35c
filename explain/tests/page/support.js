// Makes pages with the real program, and operates them in a headless browser.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, afterEach } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

/** @import { Page } from "playwright-core" */

export const VIEWS = ["Memory", "Grid", "Warp", "Source"];
export const FIRST_LESSON = "add-element --shape 16 --block 4";
export const DEBUGGING = "--ptx debugging.ptx --entry";
export const PICTURES = "--ptx pictures.ptx --entry";
export const PHONE = { width: 390, height: 800 };
export const IS_FIREFOX = process.env.PAGE_BROWSER === "firefox";

export const program = process.env.WARPLINE ?? "warpline";
export const folder = mkdtempSync(join(tmpdir(), "warpline-page-"));
// Neither can look up a name, so their own services too stay off the network.
const browser = await (IS_FIREFOX
  ? firefox.launch({
      // The channel for a Firefox that Playwright has not patched. Its releases after 1.62 may send
      // commands that Firefox ESR lacks.
      channel: "moz-firefox",
      executablePath: process.env.FIREFOX,
      firefoxUserPrefs: { "network.dns.disabled": true, "network.proxy.type": 0 },
    })
  : chromium.launch({
      executablePath: process.env.CHROMIUM,
      args: ["--host-resolver-rules=MAP * ^NOTFOUND", "--no-proxy-server"],
    }));
/** Script errors and requests for other files, which no page may have. @type {string[]} */
const faults = [];

const SHARED = "../../../host/tests/cli/explain";
for (const path of [
  ...["debugging.cu", "debugging.ptx", "reverse.cu", "reverse.ptx"].map((it) => `${SHARED}/${it}`),
  ...["pictures.cu", "pictures.ptx", "streams.cu"],
]) {
  copyFileSync(new URL(path, import.meta.url), join(folder, basename(path)));
}

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * Runs a command, and opens its page with a clock that moves only when told.
 * @param {string} command
 * @param {string} flags
 */
async function pageOf(command, flags, status = 0, viewport = { width: 1280, height: 800 }) {
  const file = join(folder, "page.html");
  const words = [command, "--html", file, ...flags.split(" ")];
  const run = spawnSync(program, words, { cwd: folder, encoding: "utf8" });
  assert.equal(run.status, status, run.error?.message ?? run.stderr);
  assert.ok(statSync(file).size < 2_000_000);

  const page = await browser.newPage({ offline: true, viewport });
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
  await page.clock.install({ time: 0 });
  await page.goto(pathToFileURL(file).href);
  await page.clock.pauseAt(3_600_000);
  return page;
}

export const explain = pageOf.bind(null, "explain");
export const simulate = pageOf.bind(null, "simulate");

/** @type {(page: Page, name: string) => Promise<void>} */
export const click = (page, name) => page.getByRole("button", { name, exact: true }).click();
/** @type {(page: Page, selector: string) => Promise<string[]>} */
export const texts = (page, selector) => page.locator(selector).allTextContents();
/** @type {(page: Page) => Promise<string>} */
export const caption = (page) => page.locator("#caption").innerText();
/** @type {(page: Page) => Promise<number>} */
export const step = async (page) => parseInt(await page.locator("#position").innerText());
/** @type {(page: Page) => Promise<string>} */
export const view = (page) => page.locator("#tabs [aria-pressed=true]").innerText();

/**
 * Types a thread's number over the one there. `fill` would append to it in Firefox.
 * @param {Page} page
 * @param {number} thread
 */
export async function pickThread(page, thread) {
  await page.getByLabel("Thread").selectText();
  await page.keyboard.type(String(thread));
}

/** Runs in the page, and describes whatever is cut off at the side or too small to see. */
export function unseen() {
  const flaws = [];
  const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode()) {
    const { parentElement: parent, textContent: text } = nodes.currentNode;
    if (!text?.trim() || !parent?.checkVisibility({ visibilityProperty: true })) continue;
    if (parent.closest("select, title")) continue;
    const range = document.createRange();
    range.selectNodeContents(nodes.currentNode);
    const { left, right } = range.getBoundingClientRect();
    const frame = parent.closest("i, button, svg, .card, .box, details, body") ?? parent;
    const room = frame.getBoundingClientRect();
    if (left < room.left - 1 || right > room.right + 1) flaws.push(`cut: ${text}`);
    if (parseFloat(getComputedStyle(parent).fontSize) < 9.5) flaws.push(`small: ${text}`);
  }
  const cells = [...document.querySelectorAll(".cells i")].filter((it) => it.checkVisibility());
  if (cells.some((it) => Math.min(it.clientWidth, it.clientHeight) < 4)) flaws.push("small cells");
  const findings = document.querySelector("#findings");
  if (findings && findings.scrollHeight > findings.clientHeight + 1) flaws.push("cut findings");
  if (document.documentElement.scrollWidth > innerWidth) flaws.push("wider than the screen");
  return flaws.slice(0, 5);
}
