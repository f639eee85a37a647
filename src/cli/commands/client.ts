import { type Command, InvalidArgumentError } from "commander";
import { type Config, parseConfig } from "../../client/config.js";
import * as consent from "../../client/consent.js";
import { CLIENT_LIMITS } from "../../client/fetch.js";
import { StarError } from "../../errors.js";
import type { Selection } from "../../formats/measurements/entry.js";
import type { Client, FlushResult } from "../../library/client.js";
import { folderStore } from "../../library/client-node.js";
import { readRequired } from "../../platform/files/files.js";
import { standardOutput } from "../../platform/files/output.js";
import { readToken } from "../../platform/http/bearer.js";
import { AGENT } from "../../platform/http/message.js";
import type { Failure, Transport } from "../../protocol/answer.js";
import { type JsonValue, parseExactJson } from "../../protocol/json.js";
import { prefixOf } from "../../protocol/measurement.js";
import { parseAs } from "../../protocol/own-files.js";
import { grouped, plural } from "../../words.js";
import { define, nonEmpty, withSubcommands } from "../options/common.js";
import { readOneMeasurement, selectionOptions } from "../options/measurements.js";
import { proxyOption } from "../options/network.js";
import { note, warn } from "../terminal/messages.js";
import { config } from "./client-config.js";

interface StoreFlags {
  readonly config: string;
  readonly store: string;
}

interface FlushFlags extends StoreFlags {
  readonly tokenFile?: string;
  readonly proxy?: string;
  readonly timeout?: number;
}

function someSeconds(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("Give a number of seconds above 0, such as 2 or 0.5.");
}

function readConfig(path: string): Config {
  return parseAs("config", parseConfig, readRequired(path, "make it with star client config"), path);
}

/** Node's `fetch` ignores proxies, and adds headers that name the runtime. */
function transportThrough(proxy: string | undefined): Transport {
  return async (url, post, signal) => {
    const { Endpoint, LATE } = await import("../../platform/http/endpoint.js");
    const endpoint = new Endpoint(url, { ...CLIENT_LIMITS, reuseConnections: false, proxy });
    signal?.addEventListener("abort", () => tellFailure(endpoint.name, LATE));
    signal?.addEventListener("abort", () => endpoint.close());
    const answer = await (post
      ? endpoint.post({ ...post.headers, ...AGENT }, post.body)
      : endpoint.get(AGENT));
    endpoint.close();
    if ("failure" in answer && !signal?.aborted) tellFailure(endpoint.name, answer);
    return answer;
  };
}

async function open(config: Config, store: string, proxy?: string, token?: string): Promise<Client> {
  const { openClient } = await import("../../client/client.js");
  return openClient(
    config,
    folderStore(store),
    transportThrough(proxy),
    () => import("../../client/flush.js"),
    token,
  );
}

async function print(value: object): Promise<void> {
  await standardOutput(process.stdout).write(`${JSON.stringify(value)}\n`);
}

async function runRecord(name: string, flags: StoreFlags & Selection, { args }: Command): Promise<void> {
  if (args.length > 1) {
    throw new StarError(
      "USAGE",
      "the value comes on standard input, and NAME is the only argument",
      "pipe it in, as in: echo VALUE | star client record NAME --input-format lines",
    );
  }
  const config = readConfig(flags.config);
  const { layers } = config.parameters;
  const { parts, aux = "null" } = await readOneMeasurement(flags, layers);
  const value = parseExactJson(prefixOf(parts, layers !== undefined)) as NonNullable<JsonValue>;
  await (await open(config, flags.store)).record(name, value, parseExactJson(aux) as JsonValue);
}

/** Being offline is ordinary, but cron must pass on a fault that no waiting mends. */
function tellFailure(endpoint: string, { failure, passing, remedy }: Failure): void {
  (passing ? note : warn)(`cannot use ${endpoint}: ${failure}${remedy ? `; ${remedy}` : ""}`);
}

const DROPPED: Readonly<Record<string, (count: number) => string>> = {
  "too-late": (count) => `${plural(count, "report")} of an epoch that takes no more`,
  "other-gateway-key": (count) =>
    `${plural(count, "report")} that the mailbox refused, since it has another gateway.pub; ship a config made from that one`,
  "does-not-fit": (count) => `${plural(count, "value")} that the current parameters have no room for`,
};

function tellResult(result: FlushResult, config: Config): void {
  const { encoded, sent, dropped, waiting, delayed, server, status } = result;
  if (server) {
    warn(
      `${server} answered with status ${status}, which waiting will not mend; check the URL in the config, and any firewall or proxy on the way; redirects are not followed`,
    );
  }
  for (const [cause, count] of Object.entries(dropped))
    warn(`dropped ${DROPPED[cause]?.(count) ?? `${grouped(count)} (${cause})`}`);
  const why = delayed ? ` (delayed: ${delayed})` : "";
  const verb = config.parameters.privacy ? "sent or sampled out" : "sent";
  note(
    `encoded ${plural(encoded, "value")}, ${verb} ${plural(sent, "report")}, ${grouped(waiting)} waiting${why}`,
  );
}

async function runFlush(flags: FlushFlags): Promise<void> {
  const { proxyFor } = await import("../../platform/http/proxy.js");
  const config = readConfig(flags.config);
  // A proxy's unusable URL should show before anything is claimed.
  proxyFor(config.server, flags.proxy);
  const token = flags.tokenFile === undefined ? undefined : readToken(flags.tokenFile);
  const client = await open(config, flags.store, flags.proxy, token);
  const result = await client
    .flush({ timeoutMs: flags.timeout && flags.timeout * 1000 })
    .catch(async (error: unknown) => {
      // A message may change, so a program needs the code.
      if (error instanceof StarError) await print({ error: error.code });
      throw error;
    });
  tellResult(result, config);
  await print(result);
}

async function runStatus({ config, store }: StoreFlags): Promise<void> {
  await print(await (await open(readConfig(config), store)).status());
}

/** Whether the folder held a store, so that a mistyped one does not pass for the user's. */
async function changeStore(store: string, change: typeof consent.forget): Promise<boolean> {
  let found = false;
  await folderStore(store).update((text) => {
    found = text !== undefined;
    return change(text);
  });
  return found;
}

async function runForget({ store }: StoreFlags): Promise<void> {
  const found = await changeStore(store, consent.forget);
  note(found ? `erased the store in ${store}` : `${store} holds no store, so there was nothing to erase`);
}

const STORE = ["--store <DIR>", "the folder in which values and reports wait", nonEmpty] as const;

const withStore = (command: Command): Command =>
  command
    .requiredOption("--config <FILE>", "what star client config printed", nonEmpty)
    .requiredOption(...STORE);

function record(): Command {
  const record = define(
    "record",
    "keep one value for the next flush",
    "Reads exactly one record from standard input, as star encode would, and keeps it as an answer to the question NAME, or else as NAME's latest value. It uses no network, and refuses a value that does not fit.",
    "uname -s | star client record os --input-format lines --config star-client.json --store outbox",
  ).argument(
    "<NAME>",
    "the question to answer; without questions, each name gets one report an epoch, and never leaves this machine",
  );
  withStore(record);
  for (const option of selectionOptions()) record.addOption(option);
  return record.allowExcessArguments().action(runRecord);
}

function flush(): Command {
  const flush = define(
    "flush",
    "encode and send whatever is due",
    "Encodes the recorded values, mails the reports, and prints the result as one JSON line. It exits 0 when the server is merely unreachable.",
    "star client flush --config star-client.json --store outbox",
  );
  return withStore(flush)
    .option("--token-file <FILE>", "the file that holds the bearer token for the randomness server", nonEmpty)
    .option("--timeout <SECONDS>", "stop after this long, and keep the rest for the next flush", someSeconds)
    .addOption(proxyOption("the server"))
    .action(runFlush);
}

function status(): Command {
  const status = define(
    "status",
    "print what waits as one JSON line",
    "Prints the names that wait, each report's epoch, and the counts of those sent and dropped. With questions it shows each one, and this epoch's answers.",
    "star client status --config star-client.json --store outbox",
  );
  return withStore(status).action(runStatus);
}

/** These read no config, so that nothing stands between a user and opting out. */
const withStoreAlone = (command: Command): Command =>
  command
    .option("--config <FILE>", "ignored; accepted so that all client commands take the same flags")
    .requiredOption(...STORE);

function optOut(): Command {
  const refusing = define(
    "opt-out",
    "erase what waits, and record nothing until opt-in",
    "Erases every value and report that waits. Until star client opt-in, record and flush do nothing, and succeed. DO_NOT_TRACK=1 in the environment has the same effect, and erases nothing.",
    "star client opt-out --store outbox",
  );
  return withStoreAlone(refusing).action(async ({ store }: StoreFlags) => {
    if (!(await changeStore(store, consent.optOut)))
      note(`${store} held no store until now; check that it is the application's folder`);
    note(`opted out; ${store} records nothing until star client opt-in`);
  });
}

function optIn(): Command {
  const allowing = define(
    "opt-in",
    "end an opt-out",
    "Lets record and flush work again.",
    "star client opt-in --store outbox",
  );
  return withStoreAlone(allowing).action(async ({ store }: StoreFlags) => {
    await folderStore(store).update(consent.optIn);
    note(consent.doNotTrack() ? "opted in, but DO_NOT_TRACK still stops record and flush" : "opted in");
  });
}

function forget(): Command {
  const forgetting = define(
    "forget",
    "erase the store",
    "Erases the store, even a damaged one, with its record of which names have reported. It keeps an opt-out.",
    "star client forget --store outbox",
  );
  return withStoreAlone(forgetting).action(runForget);
}

export function command(): Command {
  const client = define(
    "client",
    "record values, and send them when that is safe",
    "Keeps values on this machine and sends them as reports, for scripts in any language. The client posts its reports to the key holder's mailbox.",
    `echo '"firefox"' | star client record browser --config star-client.json --store outbox\nstar client flush --config star-client.json --store outbox`,
  );
  return withSubcommands(client, [config(), record(), flush(), status(), optOut(), optIn(), forget()]);
}
