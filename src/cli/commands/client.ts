import { type Command, InvalidArgumentError } from "commander";
import { type Config, parseConfig } from "../../client/config.js";
import * as consent from "../../client/consent.js";
import { CLIENT_LIMITS } from "../../client/fetch.js";
import type { Store } from "../../client/store.js";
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
    const giveUp = (): Failure => {
      tellFailure(endpoint.name, LATE);
      endpoint.close();
      return LATE;
    };
    // The time may have run out while the code was loading.
    if (signal?.aborted) return giveUp();
    signal?.addEventListener("abort", giveUp);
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
  return openClient(config, folderStore(store), transportThrough(proxy), token);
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
  const client = await open(config, flags.store);
  await client.record(name, value, parseExactJson(aux) as JsonValue);
  await noteIfIdle(client);
}

/** Being offline is ordinary, but cron must pass on a fault that no waiting mends. */
function tellFailure(endpoint: string, { failure, passing, remedy }: Failure): void {
  (passing ? note : warn)(`cannot use ${endpoint}: ${failure}${remedy ? `; ${remedy}` : ""}`);
}

const DROPPED: Readonly<Record<string, (count: number) => string>> = {
  "too-old": (count) => `${plural(count, "value")} that had expired; flush more often`,
  "too-late": () => "a form whose epoch takes no more; its answers go into the next",
  "other-gateway-key": () =>
    "a report that the mailbox refused, since it has another gateway.pub; ship a config made from that one",
};

const BLOCKED =
  "check the URL in the config, and any firewall or proxy on the way; redirects are not followed";
const UNKNOWN_FORM =
  "the key holder does not know these questions; star client config registers them, unless the key holder has retired them";

function tellResult(result: FlushResult, config: Config): void {
  const { encoded, sent, dropped, waiting, delayed, server, status } = result;
  if (server) {
    warn(
      `${server} answered with status ${status}, which waiting will not mend; ${status === 422 ? UNKNOWN_FORM : BLOCKED}`,
    );
  }
  for (const [cause, count] of Object.entries(dropped))
    warn(`dropped ${DROPPED[cause]?.(count) ?? `${grouped(count)} (${cause})`}`);
  const why = delayed ? ` (delayed: ${delayed})` : "";
  const verb = config.parameters.privacy && !config.questions ? "sent or sampled out" : "sent";
  note(
    `encoded ${plural(encoded, "form")}, ${verb} ${plural(sent, "form")}, ${grouped(waiting)} waiting${why}`,
  );
}

async function runFlush(flags: FlushFlags): Promise<void> {
  const { proxyFor } = await import("../../platform/http/proxy.js");
  const config = readConfig(flags.config);
  // A proxy's unusable URL is an error even if nothing is due.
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
  await noteIfIdle(client);
  await print(result);
}

async function runStatus({ config, store }: StoreFlags): Promise<void> {
  await print(await (await open(readConfig(config), store)).status());
}

/** Whether the folder held a store, so that a mistyped one does not pass for the user's. */
function watching(store: string): { update: Store["update"]; found(): boolean } {
  let found = false;
  const update: Store["update"] = (change) =>
    folderStore(store).update((text) => {
      found ||= text !== undefined;
      return change(text);
    });
  return { update, found: () => found };
}

async function runForget({ store }: StoreFlags): Promise<void> {
  const { update, found } = watching(store);
  await update(consent.forget);
  note(
    found()
      ? `erased the store in ${store}, but for the user's choice`
      : `${store} holds no store, so there was nothing to erase`,
  );
}

/** A script's author would otherwise take the silence for success. */
async function noteIfIdle(client: Client): Promise<void> {
  const { consent: choice, shouldAsk, doNotTrack } = await client.status();
  if (doNotTrack) note(`nothing is collected, since the environment has ${consent.vetoOf()}`);
  else if (shouldAsk || choice === "off") note("nothing is collected until star client opt-in");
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
    "the question to answer; without questions, the one name of the value, which never leaves this machine",
  );
  withStore(record);
  for (const option of selectionOptions()) record.addOption(option);
  return record.allowExcessArguments().action(runRecord);
}

function flush(): Command {
  const flush = define(
    "flush",
    "encode and send whatever is due",
    "Sends this epoch's form, unless that is done, and prints the result as one JSON line. It exits 0 when the server is merely unreachable.",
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
    "Prints the user's consent, the names that wait, and the counts of forms sent and dropped. With questions it shows each one, and this epoch's answers.",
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
    "Erases every answer. Until star client opt-in, record and flush do nothing, and succeed. DO_NOT_TRACK=1 in the environment has the same effect, and erases nothing.",
    "star client opt-out --store outbox",
  );
  return withStoreAlone(refusing).action(async ({ store }: StoreFlags) => {
    const { update, found } = watching(store);
    await consent.optOut(update);
    if (!found()) note(`${store} held no store until now; check that it is the application's folder`);
    note(`opted out; ${store} records nothing until star client opt-in`);
  });
}

function optIn(): Command {
  const allowing = define(
    "opt-in",
    "allow record and flush",
    "Keeps the user's consent. A new store records nothing before this, unless its config was made with --opt-out.",
    "star client opt-in --store outbox",
  );
  return withStoreAlone(allowing).action(async ({ store }: StoreFlags) => {
    await folderStore(store).update(consent.optIn);
    const veto = consent.vetoOf();
    note(veto ? `opted in, but ${veto} in the environment still stops record and flush` : "opted in");
  });
}

function forget(): Command {
  const forgetting = define(
    "forget",
    "erase the store",
    "Erases the store, even a damaged one, with its record of the epochs that have had a form. It keeps the user's choice.",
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
