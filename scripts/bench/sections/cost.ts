// What a million clients cost the two parties of a mailbox.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../../../src/protocol/mail.js";
import { digestOfKey } from "../../../src/protocol/ohttp/key-digest.js";
import { linesIn } from "../../../src/testing/servers.js";
import { headline } from "../inputs.js";
import { type Call, CONNECTIONS, runClients } from "../load.js";
import { MailRound, mailClient } from "../mail.js";
import { paragraphs, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { bill, bytesEachWay, type Step } from "../prices.js";
import { cpuSeconds } from "../usage.js";

/** So many clients warm the server up, and as many again are measured. */
const CLIENTS = 10_000;
const REPORTS = 100_000;

/** The server's CPU time for the three requests of a flush. */
async function flushSeconds(round: MailRound, clients: number): Promise<number> {
  const { server, keys, sealed } = round;
  const evaluation = await round.evaluation();
  const gatewayKey = digestOfKey(readFileSync(join(keys, "gateway.pub")));
  const headers = { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: gatewayKey };
  const flushes = linesIn(readFileSync(sealed, "latin1"))
    .slice(0, 2 * clients)
    .map((body): Call[] => [{ path: "/star.json" }, evaluation, { path: "/bench/mail/0", headers, body }]);
  await runClients(server, flushes.slice(0, clients));
  const start = cpuSeconds(server);
  await runClients(server, flushes.slice(clients));
  return (cpuSeconds(server) - start) / clients;
}

export async function cost(options: Options): Promise<string> {
  const [sent, received] = bytesEachWay(await mailClient(join(options.dir, "client"), 0));
  const clients = scaled(options, CLIENTS);
  const workload = await headline(options, {}, REPORTS);
  const { count } = workload;
  const round = await MailRound.start(options, workload);
  const steps: Step[] = [];
  try {
    steps.push(["key holder: the clients' requests", [await flushSeconds(round, clients), sent, received]]);
    const release = await round.release();
    const lineBytes = statSync(round.batch).size / count;
    steps.push(["key holder: the batch", [release.cpu / count, 0, lineBytes]]);
    steps.push(["collector", [(await round.collect()).cpu / count, lineBytes, 0]]);
  } finally {
    await round.server.stop();
  }
  return paragraphs(
    bill(steps),
    `The round has f129, threshold ${whole(workload.threshold)}, a quota and no aux. A client fetches \`star.json\`, asks for one element and posts one report. Its bytes are those of \`star client flush\`, with HTTP/1.1 headers. The server's time is from ${whole(clients)} clients, ${CONNECTIONS} at a time over connections that stay open, and the batch's from ${whole(count)} reports.`,
  );
}
