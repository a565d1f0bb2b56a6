// The user does not lose their place.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { demo, emptyViewer, reportOn } from "../tools/common.js";
import { chromeTrace, folderOf, variedRun } from "./fixtures.js";
import { assertBecomes, drawn, drop, give, open, outcome, see, tab } from "./support.js";

const brokenPage = () => join(demo("broken"), "report.html");
const selected = (page) => page.getByRole("region", { name: "Selected slice" }).getByRole("heading");

test("Escape keeps the zoom and the steps, and a visit to another tab loses nothing", async (t) => {
  const page = await open(t, brokenPage(), { hash: "#test=small-buffer-discard" });
  await outcome(page);
  await page.locator(".check", { hasText: "every block is read" }).locator(".leads a").first().click();
  await selected(page).getByText("read_block").waitFor();
  const close = await drawn(page);
  await page.keyboard.press("s");
  const chosen = await drawn(page, close);
  await page.keyboard.press("Escape");
  await selected(page).waitFor({ state: "detached" });
  await page.keyboard.press("ArrowRight");
  const name = await selected(page).textContent();

  await tab(page, "Profile");
  await page.getByRole("button", { name: "Count" }).click();
  await tab(page, "SQL");
  await page.getByRole("textbox", { name: "SQL" }).fill("SELECT 42");
  await tab(page, "Timeline");
  assert.equal(await selected(page).textContent(), name);
  assert.equal((await drawn(page)).text, chosen.text);
  await page.keyboard.press("n");
  await see(page, /^2 of/);
  await tab(page, "Profile");
  assert.match(await page.locator("th[aria-sort]").textContent(), /Count/);
  await tab(page, "SQL");
  assert.equal(await page.getByRole("textbox", { name: "SQL" }).inputValue(), "SELECT 42");
});

test("the overview keeps its scroll and filter, and each place has its title and the focus", async (t) => {
  const page = await open(t, brokenPage(), {
    hash: "#only=fail&search=buffer",
    viewport: { width: 1200, height: 500 },
  });
  await outcome(page);
  assert.match(await page.title(), /^6 of 12 tests failed/);
  const [cell, scroll] = [page.locator(".cell").last(), () => page.locator("main").evaluate((main) => main.scrollTop)];
  await cell.scrollIntoViewIfNeeded();
  const [before, name] = [await scroll(), await cell.getAttribute("title")];
  assert.ok(before > 0);
  await cell.click();
  await assertBecomes(() => page.evaluate(() => document.activeElement.textContent), name);
  assert.ok((await page.title()).startsWith(name));
  await page.getByRole("link", { name: "All tests" }).click();
  assert.equal(await page.getByLabel("Search tests").inputValue(), "buffer");
  await assertBecomes(scroll, before);
});

test("a long list of tests opens, and steps cross files", async (t) => {
  const unclosed = '[{"ph": "B", "pid": 1, "tid": 1, "ts": 1, "name": "hang"}]';
  const files = Array.from({ length: 18 }, (_, at) => [`t${at >> 1}/rank${at % 2}.json`, unclosed]);
  const page = await open(t, reportOn(folderOf("nine", Object.fromEntries(files))));
  await page.locator(".cause").getByRole("button", { name: "and 3 more" }).click();
  await page.locator(".cause").getByRole("link", { name: /t8/ }).click();
  await page.locator(".check.fail .leads a").first().click();
  await see(page, "file 1 of 2");
  await page.keyboard.press("n");
  await see(page, "file 2 of 2");
  await assertBecomes(() => page.getByLabel("File", { exact: true }).locator(":checked").textContent(), "rank1.json");
});

test("the arrows select slices after a search", async (t) => {
  const page = await open(t, brokenPage(), { hash: "#test=pipeline-ring" });
  await page.getByLabel("Find slices").fill("checksum");
  await page.keyboard.press("Enter");
  await selected(page).getByText("checksum").waitFor();
  await page.keyboard.press("ArrowUp");
  await selected(page).getByText("filter_block").waitFor();
});

test("the log goes to the evidence in spite of a search, and across to a match", async (t) => {
  const page = await open(t, join(variedRun(), "report.html"), { hash: "#test=hostile-traced&view=log" });
  await page.getByLabel("Search this file").fill("far right");
  const inView = (mark) => mark.getBoundingClientRect().right < innerWidth;
  await assertBecomes(() => page.locator(".found mark").evaluate(inView), true);
  await page.locator(".check", { hasText: "the log is calm" }).locator(".leads a").click();
  await page.locator(".log .marked").waitFor();
});

test("a wrong drop can be undone", async (t) => {
  const page = await open(t, brokenPage(), { hash: "#test=pipeline-ring&view=profile" });
  await outcome(page);
  await drop(page, join(folderOf("wrong", { "notes.txt": "not a trace" }), "notes.txt"));
  await see(page, "Nothing was checked");
  await page.getByRole("button", { name: "Back to report.html" }).click();
  await page.getByRole("group", { name: "Flame graph" }).waitFor();
});

test("a comparison takes a dropped good run, and outlasts a look at the evidence", async (t) => {
  const trace = (name) => join(demo("broken"), `tests/${name}-ring/output/trace.pftrace`);
  const renamed = (page) => page.getByRole("row", { name: /^renamed.* checksum checksum_fast$/ });
  const page = await open(t, emptyViewer());
  await give(page, trace("fast-checksum"));
  await page.getByRole("link", { name: "Compare" }).click();
  await see(page, "Good against bad");
  await drop(page, trace("pipeline"));
  await renamed(page).getByRole("link", { name: "Show" }).click();
  await selected(page).waitFor();
  await page.goBack();
  await renamed(page).waitFor();
  await page.getByRole("button", { name: "Swap" }).click();
  await renamed(page).waitFor({ state: "detached" });
  await drop(page, trace("pipeline"));
  await renamed(page).waitFor();

  await page.locator('input[type="file"]').setInputFiles([trace("pipeline"), trace("fast-checksum")]);
  await page.getByRole("link", { name: "Compare good against bad" }).click();
  await renamed(page).waitFor();
});

test("a runaway query holds up neither the timeline nor the next query", async (t) => {
  const page = await open(t, emptyViewer());
  await give(page, join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json"));
  await drawn(page);
  // From here on, workers ignore this query, as if it never ended.
  await page.evaluate(() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (message) {
      if (!String(message[0]).includes("runaway")) post.call(this, message);
    };
  });
  const run = async (sql) => {
    await tab(page, "SQL");
    await page.getByRole("textbox", { name: "SQL" }).fill(sql);
    await page.getByRole("button", { name: "Run query" }).click();
  };
  await run("SELECT 'runaway'");
  await page.getByRole("button", { name: "Cancel" }).waitFor();
  await tab(page, "Timeline");
  await drawn(page);
  await run("SELECT id FROM slice");
  await see(page, "3 rows");
  await page.getByLabel("Find a table").fill("FLOW");
  await assertBecomes(
    () => page.getByRole("navigation", { name: "Tables" }).locator(".mono").allTextContents(),
    ["flow"],
  );
});

test("an error's caret stays under its place", async (t) => {
  const page = await open(t, brokenPage(), { hash: "#test=pipeline-ring&view=rules" });
  await page
    .getByRole("textbox", { name: "Rules" })
    .fill(`[[check]]\nslices = { name = "${"x".repeat(99)}", cuont = 1 }`);
  const error = page.getByRole("alert").locator("pre");
  assert.equal(await error.evaluate((quote) => getComputedStyle(quote).whiteSpace), "pre");
  assert.match(await error.textContent(), /\^/);
});
