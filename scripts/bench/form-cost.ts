// What one of the simulation's forms costs, measured with the real client, server and `collect`.

import { join } from "node:path";
import { readPublished } from "../../src/formats/store/key-folder.js";
import { encodePost } from "../../src/protocol/form.js";
import { sealedPlaces } from "../../src/testing/forms.js";
import { closeEpoch, cpuDuring, flushesOf, prepareForm, startFormServer } from "./form-round.js";
import { runClients } from "./load.js";
import { mailClient } from "./mail.js";
import { type Options, scaled } from "./options.js";
import { FORM, sum } from "./simulation.js";

/** As many as a product of 5,000 users sends, so that the time to warm up counts as it does there. */
const FORMS = 4500;

export interface FormCost {
  /** Both ways, with HTTP headers. */
  readonly clientBytes: number;
  readonly batchBytes: number;
  /** CPU seconds. */
  readonly keyHolder: number;
  readonly collector: number;
}

export async function formCost(options: Options): Promise<FormCost> {
  const questions = JSON.stringify({ version: 1, questions: Object.fromEntries(FORM.questions) });
  const { keys, form } = await prepareForm(options, questions);
  const messages = await mailClient(join(options.dir, "client"), 0, join(keys, "questions.json"));
  const count = scaled(options, FORMS);
  // A form has the same length with answers and without.
  const sealed = sealedPlaces(form, readPublished(keys), Array(count).fill({}));
  const posts = sealed.map((places) => encodePost(form, places));
  const flushes = await flushesOf(form, keys, posts, 1);

  const server = await startFormServer(keys);
  try {
    const serve = await cpuDuring(server, () => runClients(server, flushes));
    const { release, collect, batchBytes } = await closeEpoch(options, server, keys);
    return {
      clientBytes: sum(messages.map(({ length }) => length)),
      batchBytes: batchBytes / count,
      keyHolder: (serve + release) / count,
      collector: collect / count,
    };
  } finally {
    await server.stop();
  }
}
