import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { emptyViewer, recording, reportOn } from "../tools/common.js";
import { chromeTrace, folderOf } from "./fixtures.js";
import { assertAccessible, assertBecomes, captions, drawn, give, open, outcome, see, tab } from "./support.js";

const details = (page) => page.getByRole("region", { name: "Selected slice" });
const fact = (page, name) => details(page).locator("dl > div", { has: page.getByText(name, { exact: true }) });
const fileRows = (page) => page.locator(".group.file > span").allTextContents();

test("the first screen of a slow rank shows what it did while the others waited", async (t) => {
  const page = await open(t, reportOn(recording("torch-ranks-slow")));
  await outcome(page);
  await assertBecomes(() => fileRows(page), ["Rank 2", "Rank 0", "Rank 1", "Rank 3"]);
  const shown = await captions(page);
  const load = shown.find(({ text }) => text === "load_batch");
  const waits = shown.filter(({ text, x }) => text === "gloo:all_reduce" && Math.abs(x - load.x) < 40);
  assert.equal(waits.filter(({ y }) => y > load.y).length, 3);
  await assertAccessible(page, "ranks");

  await page.getByLabel("Find slices").fill("gloo:all_reduce");
  await page.keyboard.press("Enter");
  await fact(page, "Last to arrive").getByRole("link", { name: "Rank 2" }).waitFor();
  assert.equal(await fact(page, "Waited for it").getByRole("link").count(), 3);
});

test("a late MPI rank is shown beside the wait in the same collective, and Perfetto is not offered", async (t) => {
  const page = await open(t, reportOn(recording("eztrace-slow")));
  const wait = await fact(page, "Waited for it").textContent();
  const [, rank, time] = /rank (\d) waits (.*) in/.exec(await page.locator(".evidence").textContent());
  assert.ok(wait.includes(`Rank ${rank}`));
  await page.locator(".evidence").getByRole("link", { name: time }).click();
  await assertBecomes(
    () =>
      fact(page, "Duration")
        .textContent()
        .then((text) => Math.round(parseFloat(text.slice(8)))),
    parseInt(time),
  );
  assert.equal(await fact(page, "Waited for it").textContent(), wait);
  assert.equal(await page.getByRole("button", { name: "Open in Perfetto" }).count(), 0);
});

test("the first screen of lost kernels shows where they stop", async (t) => {
  const page = await open(t, reportOn(recording("jax-activity-limit")));
  assert.equal(await outcome(page), "fail");
  assert.ok((await captions(page)).some(({ text }) => text === "the kernels stop here"));
  const { from, length } = await drawn(page);
  await page
    .locator(".track", { hasText: /stream/i })
    .first()
    .waitFor();

  await tab(page, "SQL");
  const sql = "SELECT MAX(ts + dur) - (SELECT MIN(ts) FROM slice) FROM gpu_op JOIN slice ON id = slice_id";
  await page.getByRole("textbox", { name: "SQL" }).fill(sql);
  await page.keyboard.press("Control+Enter");
  const stop = Number(await page.locator("tbody td").textContent());
  assert.ok(from < stop && stop < from + length, `${stop} is not in ${length} from ${from}`);
});

test("a kernel leads to its launch and back, and the profile sums GPU time", async (t) => {
  const page = await open(t, reportOn(recording("torch-ranks-slow")));
  await page.getByLabel("Find slices").fill("gemm");
  await page.keyboard.press("Enter");
  await fact(page, "Queued for").waitFor();
  await fact(page, "Launched by")
    .getByRole("link", { name: /Launch/ })
    .click();
  await fact(page, "Launched").getByRole("link", { name: /gemm/ }).click();
  await fact(page, "End").waitFor();

  await tab(page, "Profile");
  await page.getByLabel("Role").selectOption("kernel");
  await page.getByRole("button", { name: "by operation" }).click();
  await page.getByRole("row", { name: /^aten::mm cpu_op 10 / }).waitFor();
  await page.getByRole("button", { name: "All 4 files" }).click();
  await page.getByRole("row", { name: /^aten::mm cpu_op 40 / }).waitFor();
  await assertAccessible(page, "GPU time");
});

test("each of 1,024 ranks has a row, which opens on demand", async (t) => {
  const files = Array.from({ length: 1024 }, (_, rank) => [`rank${rank}.json`, chromeTrace(20, `step ${rank}`)]);
  const folder = folderOf("ranks", Object.fromEntries(files));
  const page = await open(t, emptyViewer());
  await give(page, ...readdirSync(folder).map((name) => join(folder, name)));
  await see(page, "1,280 slices");
  await page.locator(".tracks").evaluate((tracks) => tracks.scrollTo(0, tracks.scrollHeight));
  await page.getByRole("button", { name: "rank1023.json" }).click();
  await see(page, "1,300 slices");
  assert.ok((await fileRows(page)).length < 60);
});
