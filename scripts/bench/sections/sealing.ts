// What a report costs `ohttp seal` and `ohttp open`, beside the least that Node's cryptography allows.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type Arguments, star, x25519Floor } from "../command.js";
import { headline, reportsOf } from "../inputs.js";
import { microseconds, paragraphs, ratioCells, table, whole } from "../markdown.js";
import { digest, medians } from "../measure.js";
import type { Options } from "../options.js";

/** Enough that starting Node and its threads is a small part. */
const REPORTS = 200_000;

export async function sealing(options: Options): Promise<string> {
  const workload = await headline(options, {}, REPORTS);
  const reports = await reportsOf(options, workload);
  const [sealed, opened] = ["sealed", "opened"].map((name) => join(options.dir, name));
  await star(options, ["ohttp", "keygen"]);

  async function row(args: Arguments, output: string, target: number): Promise<string[]> {
    const { each, floor, floors } = await medians(options.runs, async () => {
      const before = await x25519Floor(options);
      const each = (await star(options, args, { output })).cpu / workload.count;
      const floor = (before + (await x25519Floor(options))) / 2;
      return { each, floor, floors: each / floor };
    });
    return [`\`ohttp ${args[1]}\``, microseconds(each), microseconds(floor), ...ratioCells(floors, target)];
  }

  const rows = [
    await row(["ohttp", "seal", reports], sealed, 3.5),
    await row(["ohttp", "open", "--strict", sealed], opened, 2),
  ];
  assert.equal(await digest(opened), await digest(reports));
  return paragraphs(
    `CPU time for each of ${whole(workload.count)} reports, of the whole command on all cores. The floor is importing a public key and one X25519 in \`node:crypto\`, timed before and after each run.`,
    table(["command", "CPU time", "floor", "floors", "target"], rows),
  );
}
