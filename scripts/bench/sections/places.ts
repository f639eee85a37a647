// What one place of a form of ten costs: in the key holder's time, in bytes and in dollars.

import { join } from "node:path";
import { readPublished } from "../../../src/formats/store/key-folder.js";
import { roundOf } from "../../../src/protocol/round.js";
import { closeEpoch, flushesOf, prepareForm, startFormServer } from "../form-round.js";
import { CONNECTIONS, runClients } from "../load.js";
import { mailClient } from "../mail.js";
import { microseconds, paragraphs, table, verdict, whole } from "../markdown.js";
import { medians } from "../measure.js";
import { type Options, scaled } from "../options.js";
import { bill, bytesEachWay, dollars, type Step, totalPrice } from "../prices.js";
import { cpuSeconds } from "../usage.js";
import { COMMANDS, checkResult, postsOf } from "./forms.js";
import { crateTimer } from "./voprf.js";

const TARGETS = { crates: 2, sent: 300, bothWays: 450, dollars: 0.235 };
const WARM_UP_FORMS = 5500;
const FORMS_A_TURN = 500;

/** Those of the section `forms`, each with a list that holds its clients' answers. */
const QUESTIONS = JSON.stringify({
  version: 1,
  questions: {
    platform: { about: "Operating system", values: ["linux", "darwin", "win32"] },
    command: { about: "Subcommands used", values: COMMANDS, most: 4 },
    "build-seconds": { about: "How long a build took", buckets: [1, 5, 30], most: 2 },
    crash: {
      about: "How it crashed",
      values: Array.from({ length: 20 }, (_, i) => `TypeError ${i}`),
      most: 3,
    },
  },
});

const row = (name: string, value: number, limit: number, show: (value: number) => string): string[] => [
  name,
  show(value),
  verdict(show(limit), value <= limit),
];

export async function places(options: Options): Promise<string> {
  const { keys, form } = await prepareForm(options, QUESTIONS);
  const messages = await mailClient(join(options.dir, "client"), 0, join(keys, "questions.json"));
  const [sent, received] = bytesEachWay(messages).map((bytes) => bytes / form.places);
  const [warmUp, turn] = [WARM_UP_FORMS, FORMS_A_TURN].map((count) => scaled(options, count));
  const turns = 3 * options.runs;
  const forms = warmUp + turns * turn;
  const flushes = await flushesOf(form, keys, postsOf(form, keys, forms), 1);
  const crateSeconds = crateTimer(options, roundOf(readPublished(keys), "star").label);
  const server = await startFormServer(keys);
  try {
    await runClients(server, flushes.splice(0, warmUp));
    const { own, crate, ratio } = await medians(turns, async () => {
      const before = await crateSeconds();
      const start = cpuSeconds(server);
      await runClients(server, flushes.splice(0, turn));
      const own = (cpuSeconds(server) - start) / turn / form.places;
      const crate = (before + (await crateSeconds())) / 2;
      return { own, crate, ratio: own / crate };
    });
    const closed = await closeEpoch(options, server, keys);
    checkResult(form, keys, forms);
    const [release, collect, lineBytes] = [closed.release, closed.collect, closed.batchBytes].map(
      (amount) => amount / forms / form.places,
    );
    const steps: Step[] = [
      ["key holder: the clients' requests", [own, sent, received]],
      ["key holder: the batch", [release, 0, lineBytes]],
      ["collector", [collect, lineBytes, 0]],
    ];
    const times = `the key holder's ${microseconds(own)}, over the crate's ${microseconds(crate)}`;
    return paragraphs(
      `A form has ${form.places} places, all with listed answers. Each client fetches \`star.json\`, has its ${form.places} elements evaluated and posts its form, under the default quota. The bytes are those of \`star client flush\`, with HTTP/1.1 headers. The server's CPU time is from turns of ${whole(turn)} clients, ${CONNECTIONS} at a time over connections that stay open, after ${whole(warmUp)} of warm-up. The crate's POPRF \`blind_evaluate\` is timed before and after each turn. The batch has ${whole(forms)} forms.`,
      table(
        ["for each place", "measured", "target"],
        [
          row(times, ratio, TARGETS.crates, (value) => value.toFixed(2)),
          row("bytes sent", sent, TARGETS.sent, whole),
          row("bytes both ways", sent + received, TARGETS.bothWays, whole),
          row("the price of a million", totalPrice(steps), TARGETS.dollars, dollars),
        ],
      ),
      bill(steps),
    );
  } finally {
    await server.stop();
  }
}
