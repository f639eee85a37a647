import type { Browser } from "playwright-core";
import { formatConfig } from "../../../dist/client/config.js";
import { readPublished } from "../../../dist/formats/store/key-folder.js";
import { FIELD_NAMES, type FieldName } from "../../../dist/protocol/fields.js";
import {
  encodeKeyConfigs,
  generateGatewayKey,
  keyConfigOf,
} from "../../../dist/protocol/ohttp/key-config.js";
import { portableHpke } from "../../../dist/protocol/ohttp/portable-hpke.js";
import type { Questions } from "../../../dist/protocol/questions.js";
import { parseQuestions } from "../../../dist/protocol/questions-file.js";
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
const LATER_FORMS = 21;

const TEN_PLACES = JSON.stringify({ version: 1, questions: { plugin: { about: "Plugins used", most: 10 } } });

interface Case {
  readonly title: string;
  readonly field: FieldName;
  readonly questions?: Questions;
}

const CASES: readonly Case[] = [
  ...FIELD_NAMES.map((field) => ({ title: field, field })),
  { title: "ten places", field: "f129", questions: parseQuestions(TEN_PLACES, "questions.json") },
];

type Column = readonly [title: string, times: Record<string, number>];

const kilobytes = (bytes: number): string => `${(bytes / 1000).toFixed(1)} kB`;

async function timeCase(
  options: Options,
  chromium: Browser,
  { title, field, questions }: Case,
): Promise<Column[]> {
  const { keys, answer } = await partiesFor(options, { field, threshold: scaled(options, THRESHOLD) });
  const config = formatConfig({
    server: new URL("https://keys.example"),
    parameters: readPublished(keys),
    questions,
    gateway: encodeKeyConfigs([keyConfigOf(generateGatewayKey(0), portableHpke)]),
  });
  const content = await globalScript('export * from "./scripts/bench/probes/browser-report.ts";');

  const later: Record<string, number>[] = [];
  const first = await medians(options.runs, async () => {
    const page = await chromium.newPage();
    await page.exposeFunction("askTheServer", answer);
    await page.addScriptTag({ content });
    const timeForm = () => page.evaluate((text) => star.timeForm(text), config);
    const times = await timeForm();
    later.push(await medians(LATER_FORMS, timeForm));
    await page.close();
    return times;
  });
  return [
    [`${title}, first`, first],
    [`${title}, later`, await medians(options.runs, async () => later.pop() ?? {})],
  ];
}

export async function browser(options: Options): Promise<string> {
  const code = await bundle(CLIENT);
  const gzipped = gzippedBytes(code);
  const chromium = await launchChromium();
  const columns: Column[] = [];
  try {
    for (const each of CASES) columns.push(...(await timeCase(options, chromium, each)));
  } finally {
    await chromium.close();
  }
  const steps = Object.keys(columns[0][1]).map((name) => [
    name,
    ...columns.map(([, times]) => `${times[name].toFixed(1)} ms`),
  ]);
  // The target is for one report.
  const verdicts = columns
    .slice(0, 2 * FIELD_NAMES.length)
    .map(([, { total }]) => verdict(`${TARGET_MS} ms`, total <= TARGET_MS));
  return paragraphs(
    `One report, and a form of ten places in f129, at threshold ${whole(scaled(options, THRESHOLD))} in headless Chromium ${chromium.version()}, without the store and the network: the first in a new page, and the median of the next ${LATER_FORMS}.`,
    table(["step", ...columns.map(([title]) => title)], [...steps, ["target", ...verdicts, "", ""]]),
    `The minified bundle of \`star/client\` has ${kilobytes(Buffer.byteLength(code))}, and ${kilobytes(gzipped)} gzipped (${verdict(kilobytes(MAX_GZIPPED_BYTES), gzipped <= MAX_GZIPPED_BYTES)}).`,
  );
}
