import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";

import { demo, emptyViewer, launchChromium, scratch } from "../tools/common.js";
import { chromeTrace, folderOf } from "./fixtures.js";
import { assertAccessible, assertSavesWhatCheckPrints, drawn, give, open, outcome, see, tab } from "./support.js";

const bundle = () => join(demo("broken"), "bundle.zip");

/** Does `action` while no worker gets any message, as if each were busy, and then cancels. */
async function cancelDuring(page, action) {
  await page.evaluate(() => {
    globalThis.post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = () => {};
  });
  await action();
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.evaluate(() => void (Worker.prototype.postMessage = globalThis.post));
}

test("wrapped, cut and unrelated inputs give the command line's report", async (t) => {
  const page = await open(t, emptyViewer());
  await page.locator('[data-state="empty"]').waitFor();
  await assertAccessible(page, "empty page");

  const whole = readFileSync(bundle());
  const inputs = {
    [scratch("ci.zip")]: "fail",
    [scratch("ci.tar.gz")]: "fail",
    [scratch("cut.zip")]: "fail",
    [scratch("notes.txt")]: "skip",
  };
  execFileSync("zip", ["-qj", scratch("ci.zip"), bundle()]);
  execFileSync("tar", ["-czf", scratch("ci.tar.gz"), "-C", demo("broken"), "tests", "tracevet-plan.json"]);
  writeFileSync(scratch("cut.zip"), whole.subarray(0, whole.length / 2));
  writeFileSync(scratch("notes.txt"), "not a trace");
  for (const [path, expected] of Object.entries({ [join(demo("broken"), "report.html")]: "fail", ...inputs })) {
    assert.equal(await give(page, path), expected, path);
    await assertSavesWhatCheckPrints(page, path);
  }
  await see(page, "Nothing was checked");
  await see(page, "1 file in no known format");
});

test("a folder and a file can be dropped together", async (t) => {
  const page = await open(t, emptyViewer());
  const files = [
    join(demo("broken"), "tests/pipeline-ring/output"),
    join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json"),
  ];
  await page.locator('[data-state="empty"]').waitFor();
  const devtools = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await devtools.send("Input.dispatchDragEvent", {
      type,
      x: 700,
      y: 400,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
  assert.equal(await outcome(page), "pass");
  await see(page, "All 2 tests passed");
  await assertSavesWhatCheckPrints(page, ...files);
});

test("a cancelled check is not a pass, and a cancelled query can be tried again", async (t) => {
  const page = await open(t, emptyViewer());
  await page.locator('[data-state="empty"]').waitFor();
  const trace = join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json");
  await cancelDuring(page, () => page.locator('input[type="file"]').setInputFiles(trace));
  assert.equal(await outcome(page), "skip");
  assert.ok(await page.getByRole("button", { name: "Save report" }).isDisabled());
  await page.getByRole("button", { name: "Check again" }).click();
  await drawn(page);

  await tab(page, "SQL");
  await page.getByRole("navigation", { name: "Tables" }).getByRole("link").first().waitFor();
  await cancelDuring(page, () => page.getByRole("button", { name: "Run query" }).click());
  await page.getByRole("button", { name: "Try again" }).click();
  await see(page, "3 rows");
});

test("a worker that runs out of memory costs only its own test", async (t) => {
  const cramped = await launchChromium("--js-flags=--wasm-max-mem-pages=1280");
  const page = await open(t, emptyViewer(), { within: cramped });
  t.after(() => cramped.close());
  const events = `${chromeTrace(20_000).slice(1, -1)},`;
  const large = Buffer.concat([gzipSync("["), ...Array(150).fill(gzipSync(events)), gzipSync(chromeTrace(1).slice(1))]);
  folderOf("cramped", { "large/trace.json.gz": large, "small/trace.json": chromeTrace(3) });
  execFileSync("zip", ["-qr1", "../cramped.zip", "."], { cwd: scratch("cramped") });
  assert.equal(await give(page, scratch("cramped.zip")), "fail");
  await see(page, /ran out of .* tracevet check/);
  await page.getByRole("link", { name: /small: passed/ }).click();
  await drawn(page);
});

/** The viewer's module, as the page hands it to the browser. */
async function unpackedModule(t) {
  const page = await open(t, emptyViewer());
  await page.addInitScript(() => {
    const compile = WebAssembly.compile;
    WebAssembly.compile = (bytes) => compile((globalThis.moduleBytes = bytes));
  });
  await page.reload();
  await page.locator("[data-state]").waitFor();
  const saving = page.waitForEvent("download");
  await page.evaluate(() => globalThis.tracevetHost.save("module.wasm", new Blob([globalThis.moduleBytes])));
  return readFileSync(await (await saving).path());
}

test("a hosted page opens what ?url= names, and a page in one file does not", async (t) => {
  // The files that Trunk would write.
  const single = readFileSync(emptyViewer(), "utf8");
  const packed = /<script type="text\/plain" id="tracevet-[a-z-]+">[^<]*<\/script>/g;
  const glue = gunzipSync(Buffer.from(single.match(/id="tracevet-glue">([^<]*)/)[1], "base64"));
  const module = await unpackedModule(t);
  const index = single.replace(packed, "").replace(/<meta http-equiv[^>]*>/, "");
  const site = {
    "/index.html": index,
    "/single.html": single,
    "/tracevet-web.js": glue,
    "/tracevet-web_bg.wasm": module,
    "/ci/bundle.zip": readFileSync(bundle()),
  };
  const server = createServer((request, response) => {
    const content = site[request.url.split("?")[0]];
    response.writeHead(content ? 200 : 404).end(content);
  });
  await new Promise((done) => server.listen(0, "127.0.0.1", done));
  const browser = await launchChromium();
  t.after(() => browser.close().then(() => server.close()));

  const page = await browser.newPage();
  const visit = (path) => page.goto(`http://127.0.0.1:${server.address().port}${path}`);
  await visit("/index.html?url=ci/bundle.zip");
  assert.equal(await outcome(page), "fail");
  await assertSavesWhatCheckPrints(page, bundle());
  await visit("/index.html?url=gone.zip");
  await see(page, "cannot read gone.zip: the server answered 404");
  await visit("/single.html?url=ci/bundle.zip");
  await page.locator('[data-state="empty"]').waitFor();
});
