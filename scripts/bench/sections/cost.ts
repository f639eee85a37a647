// What a million clients cost the two parties of a mailbox.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { digestOfKey, GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../../../src/protocol/mail.js";
import { linesIn } from "../../../src/testing/servers.js";
import { headline, MILLION } from "../inputs.js";
import { type Call, CONNECTIONS, runClients } from "../load.js";
import { MailRound, mailClient } from "../mail.js";
import { paragraphs, table, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { cpuSeconds } from "../usage.js";

/** The paper's prices, and its total with its proxy, in dollars. */
const PER_HOUR = 1.591;
const PER_GB_IN = 0.02;
const PER_GB_OUT = 0.09;
const PAPER_TOTAL = 0.4727;
const PAPER_VCPUS = 36;

/** So many clients warm the server up, and as many again are measured. */
const CLIENTS = 10_000;
const REPORTS = 100_000;

/** What a step uses for one client. */
type Usage = readonly [cpuSeconds: number, bytesIn: number, bytesOut: number];

const sum = (amounts: readonly number[]): number => amounts.reduce((total, each) => total + each, 0);
const dollars = (amount: number): string => `$${amount.toFixed(3)}`;

const priceOf = ([cpu, bytesIn, bytesOut]: Usage): number[] =>
  [(cpu / 3600) * PER_HOUR, (bytesIn / 1e9) * PER_GB_IN, (bytesOut / 1e9) * PER_GB_OUT].map(
    (each) => each * MILLION,
  );

function cellsOf(usage: Usage): string[] {
  // A client's bytes are a million clients' megabytes.
  const amounts = [`${whole(usage[0] * MILLION)} s`, `${whole(usage[1])} MB`, `${whole(usage[2])} MB`];
  const prices = priceOf(usage);
  return [...prices.map((price, index) => `${amounts[index]}, ${dollars(price)}`), dollars(sum(prices))];
}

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
  const messages = await mailClient(join(options.dir, "client"), 0);
  const [sent, received] = [0, 1].map((side) =>
    sum(messages.filter((_, index) => index % 2 === side).map(({ length }) => length)),
  );
  const clients = scaled(options, CLIENTS);
  const workload = await headline(options, {}, REPORTS);
  const { count } = workload;
  const round = await MailRound.start(options, workload);
  const steps: [name: string, usage: Usage][] = [];
  try {
    steps.push(["key holder: the clients' requests", [await flushSeconds(round, clients), sent, received]]);
    const release = await round.release();
    const lineBytes = statSync(round.batch).size / count;
    steps.push(["key holder: the batch", [release.cpu / count, 0, lineBytes]]);
    steps.push(["collector", [(await round.collect()).cpu / count, lineBytes, 0]]);
  } finally {
    await round.server.stop();
  }
  const totalOf = (index: number): number => sum(steps.map(([, usage]) => usage[index]));
  const total: Usage = [totalOf(0), totalOf(1), totalOf(2)];
  const [cpuPrice, ...bytePrices] = priceOf(total);
  return paragraphs(
    `At the paper's prices: $${PER_HOUR} an hour, $${PER_GB_IN} a GB in and $${PER_GB_OUT} a GB out. The round has f129, threshold ${whole(workload.threshold)}, a quota and no aux. The paper's total, with its proxy, is $${PAPER_TOTAL}.`,
    table(
      ["step", "CPU time", "in", "out", "total"],
      [...steps.map(([name, usage]) => [name, ...cellsOf(usage)]), ["**all**", ...cellsOf(total)]],
    ),
    `Each second of CPU time is charged as a second of the paper's whole machine. At the price of one of its ${PAPER_VCPUS} vCPUs, the total is ${dollars(cpuPrice / PAPER_VCPUS + sum(bytePrices))}.`,
    `A client fetches \`star.json\`, asks for one element and posts one report. Its bytes are those of \`star client flush\`, with HTTP/1.1 headers. The server's time is from ${whole(clients)} clients, ${CONNECTIONS} at a time over connections that stay open, and the batch's from ${whole(count)} reports. Left out: TLS, storage, idle time and the clients' own work.`,
  );
}
