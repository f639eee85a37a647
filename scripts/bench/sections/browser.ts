import type { Browser } from "playwright-core";
import { FIELD_NAMES, type FieldName } from "../../../dist/protocol/fields.js";
import {
  encodeKeyConfigs,
  generateGatewayKey,
  keyConfigOf,
} from "../../../dist/protocol/ohttp/key-config.js";
import { portableHpke } from "../../../dist/protocol/ohttp/portable-hpke.js";
import { bundle, CLIENT, globalScript, gzippedBytes, MAX_GZIPPED_BYTES } from "../../browser/bundle.js";
import { launchChromium } from "../../browser/chromium.js";
import { paragraphs, table, verdict, whole } from "../markdown.js";
import { medians } from "../measure.js";
import { type Options, scaled } from "../options.js";
import { partiesFor } from "../parties.js";
import type * as probe from "../probes/browser-report.js";

declare const star: typeof probe;

const THRESHOLD = 1000;
const TARGET_MS = 50;
const LATER_REPORTS = 21;

type Column = readonly [title: string, times: Record<string, number>];

const kilobytes = (bytes: number): string => `${(bytes / 1000).toFixed(1)} kB`;

async function timeField(options: Options, chromium: Browser, field: FieldName): Promise<Column[]> {
  const { setup, answer } = await partiesFor(options, { field, threshold: scaled(options, THRESHOLD) });
  const gateway = [...encodeKeyConfigs([keyConfigOf(generateGatewayKey(0), portableHpke)])];
  const content = await globalScript('export * from "./scripts/bench/probes/browser-report.ts";');

  const later: Record<string, number>[] = [];
  const first = await medians(options.runs, async () => {
    const page = await chromium.newPage();
    await page.exposeFunction("askTheServer", answer);
    await page.addScriptTag({ content });
    const timeReport = () => page.evaluate((job) => star.timeReport(job), { setup, gateway });
    const times = await timeReport();
    later.push(await medians(LATER_REPORTS, timeReport));
    await page.close();
    return times;
  });
  return [
    [`${field}, first`, first],
    [`${field}, later`, await medians(options.runs, async () => later.pop() ?? {})],
  ];
}

export async function browser(options: Options): Promise<string> {
  const code = await bundle(CLIENT);
  const gzipped = gzippedBytes(code);
  const chromium = await launchChromium();
  const columns: Column[] = [];
  try {
    for (const field of FIELD_NAMES) columns.push(...(await timeField(options, chromium, field)));
  } finally {
    await chromium.close();
  }
  const steps = Object.keys(columns[0][1]).map((name) => [
    name,
    ...columns.map(([, times]) => `${times[name].toFixed(1)} ms`),
  ]);
  const verdicts = columns.map(([, { total }]) => verdict(`${TARGET_MS} ms`, total <= TARGET_MS));
  return paragraphs(
    `One report at threshold ${whole(scaled(options, THRESHOLD))} in headless Chromium ${chromium.version()}, without the store and the network: the first in a new page, and the median of the next ${LATER_REPORTS}.`,
    table(["step", ...columns.map(([title]) => title)], [...steps, ["target", ...verdicts]]),
    `The minified bundle of \`star/client\` has ${kilobytes(Buffer.byteLength(code))}, and ${kilobytes(gzipped)} gzipped (${verdict(kilobytes(MAX_GZIPPED_BYTES), gzipped <= MAX_GZIPPED_BYTES)}).`,
  );
}
