// An epoch of forms from the clients' posts to its result, beside one with a tenth of the clients.

import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readPublished } from "../../../src/formats/store/key-folder.js";
import { encodePost, type Form } from "../../../src/protocol/form.js";
import { measurementsOf, textOf } from "../../../src/protocol/questions.js";
import { type Answers, sealedPlaces } from "../../../src/testing/forms.js";
import { linesIn } from "../../../src/testing/servers.js";
import {
  closeEpoch,
  cpuDuring,
  type Figures,
  flushesOf,
  prepareForm,
  startFormServer,
} from "../form-round.js";
import { CONNECTIONS, runClients } from "../load.js";
import { memoryCells, paragraphs, ratioCells, seconds, table, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";

const FORMS = 100_000;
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
export function checkResult(form: Form, keys: string, count: number): void {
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

/** A server of its own, on a copy of the keys. */
async function timeEpoch(options: Options, form: Form, posts: readonly Uint8Array[]): Promise<Figures> {
  const keys = join(options.dir, `epoch-of-${posts.length}`);
  cpSync(join(options.dir, "keys"), keys, { recursive: true });
  const flushes = await flushesOf(form, keys, posts, ASKS_EVERY);
  const server = await startFormServer(keys);
  try {
    const serve = await cpuDuring(server, () => runClients(server, flushes));
    const closed = await closeEpoch(options, server, keys);
    checkResult(form, keys, posts.length);
    return { serve, ...closed };
  } finally {
    await server.stop();
  }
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
