// A large epoch's way from the mailbox to its result.

import { join } from "node:path";
import { star } from "../command.js";
import { headline } from "../inputs.js";
import { MailRound } from "../mail.js";
import { memoryCells, paragraphs, ratioCells, seconds, table, whole } from "../markdown.js";
import { checkedAggregate, median, medians } from "../measure.js";
import type { Options } from "../options.js";

export async function mailbox(options: Options): Promise<string> {
  const workload = await headline(options);
  const round = await MailRound.start(options, workload);
  const opened = join(options.dir, "opened");
  try {
    const release = await round.release();
    const collect = await medians(options.slowRuns, async () => {
      const open = await star(options, ["ohttp", "open", "--dir", round.keys, round.batch], {
        output: opened,
      });
      const piped = open.cpu + (await checkedAggregate(options, workload, opened, true)).cpu;
      const run = await round.collect();
      return { ...run, piped, ratio: run.cpu / piped };
    });
    const { answerSeconds } = release;
    const [typical, slowest] = [median(answerSeconds), Math.max(...answerSeconds)].map((each) =>
      whole(1000 * each),
    );
    return paragraphs(
      `An epoch of ${whole(workload.count)} reports. During the release the server answered ${whole(answerSeconds.length)} requests for randomness, in ${typical} ms at the median and ${slowest} ms at most. On the same batch, \`ohttp open\` and \`aggregate\` from a pipe took ${seconds(collect.piped)} of CPU time together.`,
      table(
        ["step", "time", "CPU time", "peak", "target", "times their CPU time", "target"],
        [
          [
            "the server's release",
            seconds(release.seconds),
            seconds(release.cpu),
            ...memoryCells(release.peak, 512),
            "",
            "",
          ],
          [
            "`collect --mailbox`",
            seconds(collect.seconds),
            seconds(collect.cpu),
            ...memoryCells(collect.peak, 1024),
            ...ratioCells(collect.ratio, 1.1),
          ],
        ],
      ),
    );
  } finally {
    await round.server.stop();
  }
}
