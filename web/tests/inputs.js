import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";

import { demo, emptyViewer, launchChromium, ROOT, scratch, tracevet } from "../tools/common.js";
import { chromeTrace, folderOf } from "./fixtures.js";
import {
  assertAccessible,
  assertSavesWhatCheckPrints,
  download,
  drawn,
  drop,
  give,
  open,
  outcome,
  see,
  tab,
} from "./support.js";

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

async function openEmpty(t) {
  const page = await open(t, emptyViewer());
  await page.locator('[data-state="empty"]').waitFor();
  return page;
}

const shell = (script) => execFileSync("bash", ["-euo", "pipefail", "-c", script], { cwd: scratch("") });

test("each wrapping gives the plain bundle's report", async (t) => {
  const folder = scratch("wrapped");
  execFileSync("python3", [join(ROOT, "runner/tests/programs/wrappings.py"), demo("broken"), folder]);
  const plain = tracevet("check", "--json", bundle()).stdout;
  const [page, files] = [await openEmpty(t), readdirSync(folder).filter((name) => name !== "unpacked")];
  assert.ok(files.length > 14);
  await drop(page, join(folder, "unpacked"));
  assert.equal(String(await download(page, "Save report")), plain);
  for (const name of files) {
    await page.locator('input[type="file"]').setInputFiles(join(folder, name));
    // The reports are all the same, so only the name tells this one from the last.
    await page.locator(".opened").getByText(name, { exact: true }).waitFor();
    await outcome(page);
    assert.equal(String(await download(page, "Save report")), plain, name);
  }
});

test("shards in one zip, and another harness's folder, give the command line's report", async (t) => {
  for (const shard of [1, 2]) {
    tracevet("run", "examples/demo/healthy.toml", "--shard", `${shard}/2`, "--out", scratch(`shard-${shard}`));
  }
  shell("zip -q shards.zip shard-*/bundle.zip");
  const harness = folderOf("harness", {
    "junit.xml":
      '<testsuite><testcase name="fork"/><testcase name="mpi"><failure message="hung"/></testcase></testsuite>',
    "output/fork/trace.json": chromeTrace(3),
  });
  const page = await openEmpty(t);
  assert.equal(await drop(page, harness), "fail");
  await assertSavesWhatCheckPrints(page, harness);
  assert.equal(await give(page, scratch("shards.zip")), "pass");
  await assertSavesWhatCheckPrints(page, scratch("shards.zip"));
});

test("damaged and unrelated inputs give the command line's report", async (t) => {
  const page = await openEmpty(t);
  await assertAccessible(page, "empty page");

  const whole = readFileSync(join(demo("healthy"), "bundle.zip"));
  const inputs = {
    "cut.zip": whole.subarray(0, whole.length / 2),
    "no-directory.zip": whole.subarray(0, -30),
    "changed.zip": Buffer.from(whole).fill(0, whole.length >> 1, (whole.length >> 1) + 8),
    "notes.txt": "not a trace",
  };
  for (const name of Object.keys(inputs)) {
    const path = join(folderOf("damaged", inputs), name);
    assert.equal(await give(page, path), name === "notes.txt" ? "skip" : "fail", name);
    await assertSavesWhatCheckPrints(page, path);
  }
  await see(page, "Nothing was checked");
  await see(page, "1 file in no known format");
});

test("a long file gives one report, whether or not the browser can read it as a stream", async (t) => {
  const path = join(folderOf("long", { "trace.json": chromeTrace(100_000).slice(0, -20) }), "trace.json");
  const onlySmallBlocks = `{
    const read = FileReaderSync.prototype.readAsArrayBuffer;
    FileReaderSync.prototype.readAsArrayBuffer = function (blob) {
      if (blob.size > 1 << 20) throw new Error("this is for a stream");
      return read.call(this, blob);
    };
  }`;
  const failingStreams = `ReadableStreamBYOBReader.prototype.read = () => Promise.reject(new Error("broken"));`;
  const olderBrowser = "delete WebAssembly.Suspending; delete WebAssembly.promising;";
  for (const start of [onlySmallBlocks, failingStreams, olderBrowser]) {
    const page = await openEmpty(t);
    await page.addInitScript((start) => {
      const create = URL.createObjectURL;
      URL.createObjectURL = (blob) =>
        create(
          blob.type === "text/javascript"
            ? new Blob([`if (!self.document) {${start}}\n`, blob], { type: blob.type })
            : blob,
        );
    }, start);
    await page.reload();
    assert.equal(await give(page, path), "fail");
    await assertSavesWhatCheckPrints(page, path);
  }
});

test("what cannot be opened is refused with its cause", async (t) => {
  const page = await openEmpty(t);
  folderOf("newer", { "tracevet-plan.json": '{"format": 99, "tracevet_version": "7.1.0"}' });
  shell(`zip -qr newer.zip newer; zip -qr -P password locked.zip newer; tar cjf a.tar.bz2 newer
    cp newer.zip deep; for n in {1..9}; do tar cf outer deep; mv outer deep; done`);
  const causes = {
    "newer.zip": "needs tracevet 7.1.0",
    "locked.zip": "asks for the password",
    "a.tar.bz2": "tar -xjf",
    deep: "nesting limit",
  };
  for (const [name, cause] of Object.entries(causes)) {
    await page.locator('input[type="file"]').setInputFiles(scratch(name));
    await see(page, cause);
  }
});

test("a sort that never ends is refused, and the next query runs", async (t) => {
  const page = await openEmpty(t);
  await give(page, join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json"));
  await tab(page, "SQL");
  const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
  for (const [sql, answer] of [
    [`${endless} SELECT i || zeroblob(1000000) FROM n ORDER BY 1`, "256 MiB of temporary space"],
    ["SELECT id FROM slice ORDER BY dur", "3 rows"],
  ]) {
    await page.getByRole("textbox", { name: "SQL" }).fill(sql);
    await page.getByRole("button", { name: "Run query" }).click();
    await see(page, answer);
  }
});

test("a folder and a file can be dropped together", async (t) => {
  const files = [
    join(demo("broken"), "tests/pipeline-ring/output"),
    join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json"),
  ];
  const page = await openEmpty(t);
  assert.equal(await drop(page, ...files), "pass");
  await see(page, "All 2 tests passed");
  await assertSavesWhatCheckPrints(page, ...files);
});

test("a cancelled check is not a pass, and a cancelled query can be tried again", async (t) => {
  const page = await openEmpty(t);
  const trace = join(folderOf("lone", { "a.json": chromeTrace(3) }), "a.json");
  await cancelDuring(page, () => page.locator('input[type="file"]').setInputFiles(trace));
  assert.equal(await outcome(page), "skip");
  assert.ok(await page.getByRole("button", { name: "Save report" }).isDisabled());
  await page.getByRole("button", { name: "Check again" }).click();
  await drawn(page);

  await tab(page, "SQL");
  await page.getByRole("navigation", { name: "Tables" }).getByRole("link").first().waitFor();
  await cancelDuring(page, () => page.getByRole("button", { name: "Run query" }).click());
  await page.getByRole("button", { name: "Try again" }).waitFor();
  await page.getByRole("button", { name: "Run query" }).click();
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
