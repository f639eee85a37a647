// What products of three sizes can learn under a few settings, and what that costs. docs/choosing.md has the figures.

import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readPublished } from "../../../src/formats/store/key-folder.js";
import type { PublicParameters } from "../../../src/protocol/public-parameters.js";
import type { Schedule } from "../../../src/testing/expected-forms.js";
import { star as inFolder, linesIn } from "../../../src/testing/servers.js";
import { GRAVE, NEW_CRASH, type Regression } from "../../../src/testing/users.js";
import { plural } from "../../../src/words.js";
import { formCost } from "../form-cost.js";
import { paragraphs, table, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { type Epoch, FORM, RELEASES, simulate, sum, writeResults } from "../simulation.js";

interface Plan extends Schedule {
  readonly weeklyUsers: number;
  readonly seeds: number;
  /** If present, the same forms are also counted in a private collection, with this ε for each place. */
  readonly epsilon?: number;
}

const PLANS: readonly Plan[] = [
  { weeklyUsers: 100, threshold: 20, days: 7, seeds: 10 },
  { weeklyUsers: 500, threshold: 20, days: 7, seeds: 10 },
  { weeklyUsers: 500, threshold: 20, days: 28, seeds: 10 },
  { weeklyUsers: 5000, threshold: 20, days: 1, seeds: 10 },
  { weeklyUsers: 5000, threshold: 20, days: 7, seeds: 10 },
  { weeklyUsers: 5000, threshold: 20, days: 28, seeds: 10 },
  { weeklyUsers: 5000, threshold: 50, days: 7, seeds: 10, epsilon: 0.25 },
  { weeklyUsers: 500_000, threshold: 100, days: 7, seeds: 2, epsilon: 0.25 },
];
const DELTA = 1e-10;
const SLIGHT: Regression = { crashes: 0.02, slowdown: 1.5 };

/** Mail, and twice as much again to release it. */
const ROOM_IN_BATCHES = 3;

const FINDINGS = {
  crash: new RegExp(`^crash .*is more common where version is ${RELEASES[1].version}`),
  slowdown: /^build-seconds is higher where os is win32/,
};

/** The members that are read from a row of `star trend`. */
interface Row {
  readonly epoch: number;
  readonly question: string;
  readonly answer: unknown;
  readonly by?: string;
  readonly count: number | null;
  readonly share: number | null;
  readonly shareAtMost: number | null;
}

/** One seed's epochs, and what `star trend` makes of them. */
interface Trial {
  /** A control has none. */
  readonly regression: Regression | undefined;
  readonly epochs: readonly (Epoch & { readonly rows: readonly Row[] })[];
  readonly findings: readonly string[];
}

interface Collection {
  readonly plan: Plan;
  readonly published: PublicParameters;
  readonly trials: Trial[];
}

async function collectionsOf({ dir }: Options, plan: Plan): Promise<Collection[]> {
  const plain = `keygen --threshold ${plan.threshold} --period ${plan.days}d --collection tool`;
  const commands = plan.epsilon ? [plain, `${plain} --epsilon ${plan.epsilon} --delta ${DELTA}`] : [plain];
  return Promise.all(
    commands.map(async (command) => {
      const keys = mkdtempSync(join(dir, "keys-"));
      await inFolder(keys, command);
      return { plan, published: readPublished(keys), trials: [] };
    }),
  );
}

async function trendOf(
  { dir }: Options,
  published: PublicParameters,
  epochs: readonly Epoch[],
  seed: number,
): Promise<Omit<Trial, "regression">> {
  const folder = mkdtempSync(join(dir, "results-"));
  writeResults(folder, published, epochs, seed);
  const output = await inFolder(folder, "trend . --format ndjson --html index.html");
  const rows = linesIn(output).map((line): Row => JSON.parse(line));
  const page = readFileSync(join(folder, "index.html"), "utf8");
  const first = published.epoch - epochs.length;
  return {
    epochs: epochs.map((epoch, index) => ({
      ...epoch,
      rows: rows.filter((row) => row.epoch === first + index && !row.by),
    })),
    findings: Array.from(page.matchAll(/<p class="finding">(.*?)\. In /g), ([, finding]) => finding),
  };
}

async function tryPlan(options: Options, plan: Plan): Promise<Collection[]> {
  console.error(
    `  ${whole(plan.weeklyUsers)} users a week, threshold ${plan.threshold}, ${plural(plan.days, "day")}`,
  );
  const collections = await collectionsOf(options, plan);
  // The smaller products take no time to simulate.
  const weeklyUsers = Math.min(plan.weeklyUsers, Math.max(5000, scaled(options, plan.weeklyUsers)));
  for (let seed = 1; seed <= Math.ceil(plan.seeds * options.scale); seed++) {
    for (const regression of [GRAVE, SLIGHT, undefined]) {
      const epochs = simulate({ weeklyUsers, regression, seed }, plan);
      for (const { published, trials } of collections)
        trials.push({ regression, ...(await trendOf(options, published, epochs, seed)) });
    }
  }
  return collections;
}

const mean = <T>(items: readonly T[], figure: (item: T) => number): number =>
  sum(items.map(figure)) / items.length;
const figure = (value: number): string =>
  Number(value.toPrecision(2)).toLocaleString("en", { maximumFractionDigits: 5 });

/** The grave crash takes the place of others in the forms, so the usual figures come from the slight trials. */
const usualEpochs = ({ trials }: Collection): Trial["epochs"] =>
  trials.filter(({ regression }) => regression === SLIGHT).flatMap(({ epochs }) => epochs);

const isOldCrash = (answer: unknown): boolean => typeof answer === "string" && !answer.includes(NEW_CRASH);

function crashesIn({ tally }: Epoch): number {
  const [round] = FORM.rounds.filter(({ name, by }) => name === "crash" && !by);
  return [...(tally.get(round.id)?.keys() ?? [])].filter((text) => isOldCrash(JSON.parse(text)[1])).length;
}

/** The distance from the true share of Node 20 that 19 epochs in 20 stay within, unless the share is hidden more often. */
function errorOf(epochs: Trial["epochs"]): string {
  const distances = epochs.map(({ rows, shareOfNode20 }) => {
    const share = rows.find(({ question, answer }) => question === "node" && answer === 20)?.share;
    return share ? Math.abs(share - shareOfNode20) : Number.POSITIVE_INFINITY;
  });
  const distance = distances.sort((a, b) => a - b)[Math.ceil(0.95 * distances.length) - 1];
  if (Number.isFinite(distance)) return figure(100 * distance);
  return `hidden in ${whole(100 * mean(distances, (each) => Number(!Number.isFinite(each))))}% of epochs`;
}

function settingCells({ plan, published: { privacy } }: Collection): string[] {
  const kind = privacy ? `private, rate ${privacy.rate}` : "plain";
  return [whole(plan.weeklyUsers), `${plan.threshold}, ${plural(plan.days, "day")}, ${kind}`];
}

function answerCells(collection: Collection): string[] {
  const { threshold, privacy } = collection.published;
  const epochs = usualEpochs(collection);
  const forms = mean(epochs, (epoch) => epoch.forms);
  const shown = mean(
    epochs,
    ({ rows }) =>
      rows.filter((row) => row.question === "crash" && row.count && isOldCrash(row.answer)).length,
  );
  return [
    ...settingCells(collection),
    whole(mean(epochs, ({ users }) => users)),
    whole(forms),
    `${figure((100 * threshold) / (privacy?.rate ?? 1) / forms)}%`,
    errorOf(epochs),
    `${figure(shown)} of ${whole(mean(epochs, crashesIn))}`,
  ];
}

function falseFindings({ regression, findings }: Trial): string[] {
  // The slow system also makes all the builds slower than in an earlier epoch.
  const planted = regression ? [...Object.values(FINDINGS), /^build-seconds is higher than in/] : [];
  return findings.filter((finding) => !planted.some((pattern) => pattern.test(finding)));
}

function findingCells(collection: Collection): string[] {
  function pages(regressions: readonly Trial["regression"][], isHit: (trial: Trial) => boolean): string {
    const trials = collection.trials.filter(({ regression }) => regressions.includes(regression));
    return `${trials.filter(isHit).length} of ${trials.length}`;
  }
  const found = [GRAVE, SLIGHT].flatMap((regression) =>
    Object.values(FINDINGS).map((pattern) =>
      pages([regression], ({ findings }) => findings.some((finding) => pattern.test(finding))),
    ),
  );
  const isWrong = (trial: Trial): boolean => falseFindings(trial).length > 0;
  const wrong = [...new Set(collection.trials.flatMap(falseFindings))].join("; ") || "none";
  return [
    ...settingCells(collection),
    ...found,
    pages([GRAVE, SLIGHT], isWrong),
    pages([undefined], isWrong),
    wrong,
  ];
}

async function costs(options: Options, collections: readonly Collection[]): Promise<string> {
  const { clientBytes, batchBytes, keyHolder, collector } = await formCost(options);
  const rows = collections
    .filter(({ published }) => !published.privacy)
    .map((collection) => {
      const forms = mean(usualEpochs(collection), (epoch) => epoch.forms);
      const times = [keyHolder, collector].map((seconds) => `${figure(forms * seconds)} s`);
      return [
        ...settingCells(collection),
        ...times,
        `${figure((forms * batchBytes * ROOM_IN_BATCHES) / 1e6)} MB`,
      ];
    });
  return paragraphs(
    `A client sends and receives ${whole(clientBytes)} bytes for its form, with HTTP headers. The table multiplies the measured cost of one form by an epoch's forms.`,
    table(["users a week", "settings", "key holder's CPU", "collector's CPU", "key holder's disk"], rows),
  );
}

export async function choosing(options: Options): Promise<string> {
  const collections: Collection[] = [];
  for (const plan of PLANS) collections.push(...(await tryPlan(options, plan)));
  const regressions = [GRAVE, SLIGHT].flatMap(({ crashes, slowdown }) => [
    `a crash in ${100 * crashes}% of runs`,
    `${slowdown} times as slow`,
  ]);
  return paragraphs(
    `Simulated users send forms of ${FORM.places} places, which are counted in the clear and shown by \`star trend\`. The settings are the threshold, the period and the kind of collection. The figures are means over the epochs, but the error is the percentage points within which Node 20's share stays in 19 epochs of 20.`,
    table(
      ["users a week", "settings", "users an epoch", "forms", "rarest answer", "error", "crashes shown"],
      collections.map(answerCells),
    ),
    "The seeds whose page names a regression, four weeks after it began, and the pages with a false finding. A control has no regression.",
    table(
      [
        "users a week",
        "settings",
        ...regressions,
        "false beside a regression",
        "false in a control",
        "false findings",
      ],
      collections.map(findingCells),
    ),
    await costs(options, collections),
  );
}
