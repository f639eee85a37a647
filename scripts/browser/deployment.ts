// One collection on loopback, for one test: a key holder with a mailbox, and its collector.

import { PostOffice } from "../../src/testing/mailbox.js";
import { linesIn } from "../../src/testing/servers.js";
import type { Workspace } from "../../src/testing/workspace.js";

interface ConfigOptions {
  /** Another way to the key holder, such as a tap. */
  readonly server?: string;
  /** The member `questions` of a file of questions. */
  readonly questions?: object;
  /** Other flags of `star client config`. */
  readonly flags?: string;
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
  const { url } = await office.serve(
    `--quota 200 --mailbox mail${origin ? ` --allow-origin ${origin}` : ""}`,
  );
  return {
    space,
    server: url,
    config({ server = url, questions, flags = "" } = {}) {
      if (questions) space.write("questions.json", JSON.stringify({ version: 1, questions }));
      return space.ok(
        `star client config --server ${server} ${questions ? "--questions questions.json" : ""} ${flags}`,
      );
    },
    async collect() {
      await office.rotate();
      await space.ok(office.collect(url));
      const epoch = Math.min(
        ...space.list("results/web").flatMap((name) => name.match(/^\d+/)?.map(Number) ?? []),
      );
      const rows = linesIn(space.read(`results/web/${epoch}.ndjson`)).map((line) => {
        const { round, epoch, ...row } = JSON.parse(line);
        return row;
      });
      return { rows, summary: office.summary(epoch) };
    },
  };
}
