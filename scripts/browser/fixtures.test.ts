import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { keyPair, parseKeys } from "../../src/key-holder/keys.js";
import { evaluate } from "../../src/key-holder/tasks.js";
import { globalScript } from "./bundle.js";
import { useChromium } from "./profiles.js";

const newProfile = useChromium();
const script = await globalScript(
  ["client", "json", "measurement", "public-parameters", "randomness", "setup"]
    .map((name) => `export * from "./dist/protocol/${name}.js";`)
    .join("\n"),
);

/** Runs in the page. */
async function makeReports({ parameters, measurements, lite }) {
  const published = star.parseParameters(parameters);
  const setup = lite ? star.liteSetup(published) : star.starSetup(published);
  async function randomnessOf(measurement) {
    if (lite) return star.liteRandomness(setup, measurement);
    const query = star.blind(setup, measurement);
    return star.finalize(setup, query, await askTheServer(star.requestOf(setup.round, query)));
  }
  let reports = "";
  for (const [i, line] of measurements.trimEnd().split("\n").entries()) {
    const record = star.parseExactJson(line);
    const value = star.isObject(record) ? record.measurement : record;
    const measurement = star.toMeasurement(value, record.aux, published.layers);
    const randomness = await randomnessOf(measurement);
    reports += `${star.makeReport(setup, measurement, randomness, star.seededX("fixture", i))}\n`;
  }
  return reports;
}

test.each(["format1-star", "format1-lite", "format2-star", "format2-lite"])(
  "a browser makes the reports of %s",
  async (name) => {
    const read = (file) => readFileSync(new URL(`../../fixtures/${name}/${file}`, import.meta.url), "utf8");
    const page = await (await newProfile()).newPage();
    await page.addScriptTag({ content: script });
    await page.exposeFunction("askTheServer", (request) => {
      const { secretKey } = keyPair(parseKeys(read("star.key"), "star.key").seeds[0]);
      return evaluate({ request, secretKey });
    });
    const reports = await page.evaluate(makeReports, {
      parameters: read("star.json"),
      measurements: read("measurements.ndjson"),
      lite: name.endsWith("lite"),
    });
    expect(reports).toBe(read("reports.ndjson"));
  },
);
