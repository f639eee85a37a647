// One collection on loopback, for one test: a key holder with a mailbox, and its collector.

import { PostOffice } from "../../src/testing/mailbox.js";
import { linesIn } from "../../src/testing/servers.js";
import type { Workspace } from "../../src/testing/workspace.js";

interface ConfigOptions {
  /** Another way to the key holder, such as a tap. */
  readonly server?: string;
  /** The member `questions` of a file of questions. */
  readonly questions?: object;
}

export interface Deployment {
  /** Holds the files of both parties. */
  readonly space: Workspace;
  readonly server: string;
  /** What an application ships. */
  config(options?: ConfigOptions): Promise<string>;
  /** Closes the first epoch, and gives what the collector makes of its mail. The rows do not name their round. */
  collect(): Promise<{ rows: object[]; summary: object }>;
}

/** `parameters` are flags of `star keygen`. Only pages of `origin` may call the key holder. */
export async function deploy(parameters: string, origin?: string): Promise<Deployment> {
  const office = await PostOffice.withKeys(parameters);
  const { space } = office;
  // All of a test's clients have one address, so the default quota would be too small.
  const { url } = await office.serve(`--quota 20 --mailbox mail${origin ? ` --allow-origin ${origin}` : ""}`);
  return {
    space,
    server: url,
    config({ server = url, questions } = {}) {
      if (questions) space.write("questions.json", JSON.stringify({ version: 1, questions }));
      return space.ok(
        `star client config --server ${server} ${questions ? "--questions questions.json" : ""}`,
      );
    },
    async collect() {
      await office.rotate();
      await space.ok(office.collect(url));
      const rows = linesIn(space.read("results/web/0.ndjson")).map((line) => {
        const { round, epoch, ...row } = JSON.parse(line);
        return row;
      });
      return { rows, summary: office.summary(0) };
    },
  };
}
