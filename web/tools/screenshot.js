// Remakes docs/screenshot.png: the demo's broken suite, one click after its overview.
import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { ROOT, demo, launchChromium } from "./common.js";

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1360, height: 780 }, deviceScaleFactor: 1.5 });
await page.goto(pathToFileURL(join(demo("broken"), "report.html")).href);
await page.locator('[data-state="done"]').waitFor();
await page.locator(".cause", { hasText: "small-buffer" }).getByRole("link", { name: "Show the evidence" }).click();
await page.locator("canvas[data-drawn]").waitFor();
await page.mouse.move(0, 0);
await page.screenshot({ path: join(ROOT, "docs/screenshot.png") });
await browser.close();
