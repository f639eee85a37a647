// Makes docs/trend.png, the findings and first question of the page for a simulated product.
// Run it with `npx tsx scripts/bench/trend-picture.ts`.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { readPublished } from "../../src/formats/store/key-folder.js";
import { star } from "../../src/testing/servers.js";
import { launchChromium } from "../browser/chromium.js";
import { simulate, writeResults } from "./simulation.js";

const PICTURE = fileURLToPath(new URL("../../docs/trend.png", import.meta.url));
const PRODUCT = { weeklyUsers: 5000, regression: { crashes: 0.1, slowdown: 2 }, seed: 1 };
const THRESHOLD = 50;
const [WIDTH, MARGIN] = [980, 16];

const dir = mkdtempSync(join(tmpdir(), "star-picture-"));
const browser = await launchChromium();
try {
  await star(dir, `keygen --threshold ${THRESHOLD} --collection tool --period 1w`);
  const epochs = simulate(PRODUCT, { threshold: THRESHOLD, days: 7 });
  writeResults(join(dir, "results"), readPublished(dir), epochs, PRODUCT.seed);
  await star(dir, "trend results --html index.html");

  const page = await browser.newPage({ viewport: { width: WIDTH, height: 900 } });
  await page.goto(pathToFileURL(join(dir, "index.html")).href);
  const bottom = await page
    .locator(".table")
    .first()
    .evaluate((table) => table.getBoundingClientRect().bottom);
  await page.screenshot({
    path: PICTURE,
    fullPage: true,
    clip: { x: 0, y: 0, width: WIDTH, height: bottom + MARGIN },
  });
} finally {
  await browser.close();
  rmSync(dir, { recursive: true });
}
