// An epoch of forms from the clients' posts to its result, beside one with a tenth of the clients.

import assert from "node:assert/strict";
import { cpSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readPublished } from "../../../src/formats/store/key-folder.js";
import { encodePost, type Form, formOf } from "../../../src/protocol/form.js";
import { FORM_MEDIA_TYPE } from "../../../src/protocol/mail.js";
import { measurementsOf, textOf } from "../../../src/protocol/questions.js";
import { parseQuestions } from "../../../src/protocol/questions-file.js";
import { type Answers, sealedPlaces } from "../../../src/testing/forms.js";
import { star as inFolder, linesIn, type RunningServer, startServer } from "../../../src/testing/servers.js";
import { star } from "../command.js";
import { keysFor } from "../inputs.js";
import { type Call, CONNECTIONS, runClients } from "../load.js";
import { memoryCells, paragraphs, ratioCells, seconds, table, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { peakBytes, ticksSeconds } from "../usage.js";

const FORMS = 100_000;
const THRESHOLD = 50;
const MAX_GROWTH = 11;
/** An evaluation keeps nothing but one count, and those of every client would take most of the section's time. */
const ASKS_EVERY = 10;
const SEALED_AT_ONCE = 1000;

export const COMMANDS = ["build", "test", "deploy"];
const QUESTIONS = JSON.stringify({
  version: 1,
  questions: {
    platform: { about: "Operating system" },
    command: { about: "Subcommands used", values: COMMANDS, most: 4 },
    "build-seconds": { about: "How long a build took", buckets: [1, 5, 30], most: 2 },
    crash: { about: "Where it crashed", most: 3 },
  },
});

const answersOf = (client: number): Answers => ({
  platform: [["linux", "darwin", "win32"][client % 3]],
  command: COMMANDS.slice(0, client % 4),
  "build-seconds": ["1..5", "5..30"].slice(0, client % 5),
  // The rarer crashes stay below the threshold.
  crash: client % 20 === 0 ? [`TypeError ${Math.floor(Math.log2(client + 1))}`] : [],
});

export function postsOf(form: Form, keys: string, count: number): Uint8Array[] {
  const parameters = readPublished(keys);
  const clients = Array.from({ length: count }, (_, client) => answersOf(client));
  const posts: Uint8Array[] = [];
  while (clients.length > 0)
    for (const places of sealedPlaces(form, parameters, clients.splice(0, SEALED_AT_ONCE)))
      posts.push(encodePost(form, places));
  return posts;
}

/** The result must hold each measurement that reaches the threshold, and every client in every question. */
function checkResult(form: Form, keys: string, count: number): void {
  const tally = new Map<string, number>();
  for (let client = 0; client < count; client++) {
    const answers = answersOf(client);
    for (const text of form.rounds.flatMap((round) => measurementsOf(round, answers[round.name].map(textOf))))
      tally.set(text, (tally.get(text) ?? 0) + 1);
  }
  const { threshold } = readPublished(keys);
  const read = (name: string): string => readFileSync(join(keys, "results/bench", name), "utf8");
  const rows = linesIn(read("0.ndjson")).map((line) => JSON.parse(line));
  assert.deepEqual(
    new Map(rows.map((row) => [textOf(row.measurement), row.count])),
    new Map([...tally].filter(([, holders]) => holders >= threshold)),
  );
  for (const { clients } of JSON.parse(read("0.summary.json")).questions) assert.equal(clients, count);
}

/** The CPU seconds of each step, and the peaks. */
interface Figures {
  readonly serve: number;
  readonly release: number;
  readonly collect: number;
  readonly serverPeak: number;
  readonly collectPeak: number;
  readonly batchBytes: number;
}

async function cpuDuring(server: RunningServer, work: () => Promise<unknown>): Promise<number> {
  const start = ticksSeconds(server);
  await work();
  return ticksSeconds(server) - start;
}

/** One client in `asksEvery` has its elements evaluated. */
export async function flushesOf(
  form: Form,
  keys: string,
  posts: readonly Uint8Array[],
  asksEvery: number,
): Promise<Call[][]> {
  await inFolder(keys, "sample --count 1 -o one");
  const request = JSON.parse(await inFolder(keys, "blind --state state one"));
  const blinded = Array(form.places).fill(request.blinded[0]);
  const evaluation = { path: "/eval", body: JSON.stringify({ ...request, blinded }) };
  const headers = { "content-type": FORM_MEDIA_TYPE };
  return posts.map((body, client) => [
    { path: "/star.json" },
    ...(client % asksEvery === 0 ? [evaluation] : []),
    { path: "/bench/forms/0", headers, body },
  ]);
}

/** With the default quota, and with the folder's `questions.json` registered. */
export async function startFormServer(keys: string): Promise<RunningServer> {
  const server = await startServer(keys, "randomness --mailbox mail --trust-proxy 127.0.0.1 -j 2");
  try {
    await inFolder(keys, `client config --server ${server.url} --questions questions.json --force`);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

/** Releases and collects the `count` forms that the server has taken. */
export async function closeEpoch(
  options: Options,
  server: RunningServer,
  form: Form,
  keys: string,
  count: number,
): Promise<Omit<Figures, "serve">> {
  const folder = join(keys, "mail/bench/0");
  const release = await cpuDuring(server, async () => {
    await inFolder(keys, "rotate");
    for (; !existsSync(join(folder, "published")); await sleep(100))
      assert.doesNotMatch(server.printed(), /error/);
  });
  const source = ["--mailbox", server.url, "--token-file", join(keys, "collector.token")];
  const run = await star(options, ["collect", "--dir", keys, ...source, "--results", join(keys, "results")]);
  checkResult(form, keys, count);
  const peaks = { serverPeak: peakBytes(server), collectPeak: run.peak };
  return { release, collect: run.cpu, ...peaks, batchBytes: statSync(join(folder, "batch")).size };
}

/** A server of its own, on a copy of the keys. */
async function timeEpoch(options: Options, form: Form, posts: readonly Uint8Array[]): Promise<Figures> {
  const keys = join(options.dir, `epoch-of-${posts.length}`);
  cpSync(join(options.dir, "keys"), keys, { recursive: true });
  const flushes = await flushesOf(form, keys, posts, ASKS_EVERY);
  const server = await startFormServer(keys);
  try {
    const serve = await cpuDuring(server, () => runClients(server, flushes));
    return { serve, ...(await closeEpoch(options, server, form, keys, posts.length)) };
  } finally {
    await server.stop();
  }
}

/** Makes both parties' keys and `questions.json`, in one folder. */
export async function prepareForm(
  options: Options,
  questions: string,
): Promise<{ keys: string; form: Form }> {
  const keys = await keysFor(options, { threshold: scaled(options, THRESHOLD) });
  await inFolder(keys, "ohttp keygen");
  writeFileSync(join(keys, "questions.json"), questions);
  const gateway = readFileSync(join(keys, "gateway.pub"));
  return { keys, form: formOf(parseQuestions(questions, "questions.json"), gateway) };
}

export async function forms(options: Options): Promise<string> {
  const { keys, form } = await prepareForm(options, QUESTIONS);
  const [few, many] = [FORMS / 10, FORMS].map((count) => scaled(options, count));
  const posts = postsOf(form, keys, many);
  console.error(`  sealed ${whole(many)} forms`);
  const small = await timeEpoch(options, form, posts.slice(0, few));
  const large = await timeEpoch(options, form, posts);
  const cpuCells = (step: "serve" | "release" | "collect"): string[] => [
    seconds(small[step]),
    seconds(large[step]),
    ...ratioCells(large[step] / small[step], MAX_GROWTH),
  ];
  return paragraphs(
    `Forms of ${form.places} places, from an address each, ${CONNECTIONS} at a time. Every client fetches \`star.json\` and posts ${whole(posts[0].length)} bytes, and one in ${ASKS_EVERY} also has its ${form.places} elements evaluated. A form takes ${whole(large.batchBytes / many)} bytes of the batch. The times are CPU times, from one run.`,
    table(
      ["step", `${whole(few)} forms`, `${whole(many)} forms`, "ratio", "target", "peak", "target"],
      [
        ["the server takes the forms", ...cpuCells("serve"), "", ""],
        ["it releases the batch", ...cpuCells("release"), ...memoryCells(large.serverPeak, 256)],
        ["`collect --mailbox`", ...cpuCells("collect"), ...memoryCells(large.collectPeak, 1024)],
      ],
    ),
    "The server's peak is that of its whole life, up to the end of `collect`.",
  );
}
