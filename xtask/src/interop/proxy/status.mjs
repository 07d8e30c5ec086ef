// Opens the status page in a browser, and checks what a person would see there.
// The arguments are the browser, how many conversations to expect, and a file for a screenshot.

import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [executablePath, conversations, screenshot] = process.argv.slice(2);
const origin = new URL(process.env.OPENAI_BASE_URL).origin;

// A model's name is the only text of a client's that the page shows.
const model = "<img src=x onerror=alert(1)>";
await fetch(`${origin}/v1/chat/completions`, {
  method: "POST",
  headers: { authorization: "Bearer markup" },
  body: JSON.stringify({
    model,
    tools: [{ name: "read" }],
    messages: [{ role: "user", content: process.env.TASK }],
  }),
});

const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
try {
  const page = await browser.newPage({ viewport: { width: 1100, height: 800 } });
  const [requests, complaints] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("console", (message) => complaints.push(message.text()));
  await page.goto(`${origin}/_history`);
  await page.screenshot({ path: screenshot });

  const sections = page.locator("section");
  assert.equal(await sections.count(), Number(conversations) + 2);
  assert.ok((await sections.nth(1).innerText()).includes(model));
  assert.equal(await page.locator("img, script").count(), 0);

  const figure = (name) => sections.first().locator(`dt:has-text("${name}") + dd`).innerText();
  assert.match(await figure("Compactions"), /^[1-9]/);
  assert.match(await figure("Cache hits"), /^[1-9]\d%$/);
  assert.match(await figure("Net tokens saved (estimate)"), /\d/);
  const [whole, sent] = await Promise.all(
    [".whole", ".sent"].map((line) => sections.nth(2).locator(line).boundingBox()),
  );
  assert.ok(sent.width > 500 && whole.height > 1.5 * sent.height, "the plot shows no saving");

  assert.doesNotMatch(await page.content(), /ledger|QX-4471/);
  assert.deepEqual([[...new Set(requests)], complaints], [[`${origin}/_history`], []]);

  await page.setViewportSize({ width: 360, height: 640 });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
} finally {
  await browser.close();
}
