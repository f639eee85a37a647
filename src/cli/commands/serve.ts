import { type Command, Option } from "commander";
import { StarError } from "../../errors.js";
import type { Rotated } from "../../key-holder/key-store.js";
import type { OnRegistered } from "../../key-holder/mailbox/registration.js";
import type { Sink } from "../../oblivious/gateway/service.js";
import { grouped, plural } from "../../words.js";
import { define, dirOption, jobsOption, nonEmpty, withSubcommands } from "../options/common.js";
import { allowOriginOption, proxyOption, quotaOption, serverUrl } from "../options/network.js";
import { acceptedSources, addStoreOptions, type StoreFlags } from "../options/store.js";
import { addServerOptions, type ServerFlags, serve } from "../server.js";
import { Outputs } from "../streams.js";
import { warnOfRefusal } from "../terminal/advice.js";
import { adviseOnTestKeys, note, say, warn } from "../terminal/messages.js";

interface RandomnessFlags extends ServerFlags {
  readonly dir: readonly string[];
  readonly rotate?: boolean;
  readonly quota?: number | "none";
  readonly mailbox?: string;
  readonly tokens?: string;
  readonly trustProxy?: readonly string[];
  readonly jobs?: number;
}

const HERE: readonly string[] = ["."];

const dirsOption = (): Option =>
  new Option("--dir <DIR>", "the folder of a collection's key files; repeat it for more")
    .env("STAR_DIR")
    .default(HERE, "the current folder")
    .argParser((dir, earlier: readonly string[]) => (earlier === HERE ? [dir] : [...earlier, dir]));

function onRotated({ old, keys, repaired, countsError }: Rotated): void {
  const { collection, epoch } = keys;
  if (countsError) warn(`${countsError.message}; the next rotation removes the old quota counts`);
  if (repaired) warn(`finished a half-done rotation of ${collection}`);
  if (epoch === old.epoch) return;
  warnOfRefusal(old, keys);
  note(`epoch ${epoch} of ${collection} is open${old.queued ? ", with the queued parameters" : ""}`);
  if (keys.seeds[epoch] !== old.seeds[epoch])
    warn(`every seed of ${collection} is new, so every client needs the new star.json`);
}

/** A collector chooses its own forms, and with them how much one address may guess, so this shows under `--quiet`. */
const onRegistered: OnRegistered = (collection, { id, places }, { guesses }) =>
  say(
    `registered the form ${id} of ${collection}, with ${plural(places, "place")}; it allows one sender ${guesses === undefined ? "any number of" : grouped(guesses)} guesses an epoch`,
  );

async function adviseOnFolders({ dir: dirs, mailbox, quota }: RandomnessFlags): Promise<void> {
  const { folderParameters } = await import("../../key-holder/key-store.js");
  const served = dirs.map(folderParameters);
  adviseOnTestKeys(served.some(({ test }) => test));
  if (!mailbox || quota === undefined) return;
  for (const { collection, threshold, layers = 1 } of served)
    if (quota === "none" || quota >= threshold * layers)
      note(
        `warning: with --quota ${quota}, one sender alone can bring a value of ${collection} to its threshold`,
      );
}

function runRandomness(flags: RandomnessFlags): Promise<void> {
  const quota = flags.quota === "none" ? undefined : (flags.quota ?? "default");
  return serve(flags, async (onError) => {
    const { randomnessService } = await import("../../key-holder/service.js");
    const service = await randomnessService({
      ...flags,
      dirs: flags.dir,
      quota,
      onRotated,
      onRegistered,
      onError,
    });
    await adviseOnFolders(flags);
    return service;
  });
}

function randomness(): Command {
  const server = define(
    "randomness",
    "answer randomness requests over HTTP, and hold a mailbox",
    "Serves star.json and answers randomness requests, for the collection in each --dir. The server follows star rotate without a restart. With --mailbox, it needs gateway.pub and collector.token beside star.key. On SIGHUP it reads --tokens again.",
    "star serve randomness --listen 127.0.0.1:8080 --rotate --mailbox mail",
  )
    .addOption(dirsOption())
    .option("--rotate", "close each epoch when its period ends")
    .addOption(
      quotaOption(
        "allow each token, or else each address, N values and N reports an epoch, where a form costs its places (default: the reports or forms that add at most half the threshold to any count, and twice the values that those need)",
      ),
    )
    .option(
      "--mailbox <DIR>",
      "keep forms and sealed reports in this folder, and release them once their epoch's key is deleted",
      nonEmpty,
    )
    .option("--tokens <FILE>", "serve only the bearer tokens in this file, one to a line", nonEmpty)
    .option(
      "--trust-proxy <RANGES>",
      "trust X-Forwarded-For from these comma-separated addresses and ranges",
      (text, earlier: string[] = []) => [...earlier, ...text.split(",").map((range) => range.trim())],
    )
    .addOption(allowOriginOption())
    .addOption(jobsOption());
  return addServerOptions(server, 8080).action(runRandomness);
}

function relay(): Command {
  const server = define(
    "relay",
    "forward sealed reports to one gateway",
    "Forwards the body of each POST / to one gateway. The relay forwards nothing else from the client, and needs no key.",
    "star serve relay --listen 127.0.0.1:8081 --to https://gateway.example",
  )
    .requiredOption("--to <URL>", "the gateway")
    .addOption(proxyOption("the gateway"))
    .addOption(allowOriginOption());
  return addServerOptions(server, 8081).action((flags: ServerFlags & { to: string; proxy?: string }) => {
    const gateway = serverUrl(flags.to, "--to");
    return serve(flags, async (onError) =>
      (await import("../../oblivious/relay/service.js")).relayService(gateway, flags.proxy, onError),
    );
  });
}

type GatewayFlags = ServerFlags & Partial<StoreFlags> & { readonly dir: string; readonly output?: string };
type OpenSink = (onError: (error: unknown) => void) => Promise<Sink>;

function oneFile(output: string, { dir, tlsCert, tlsKey }: GatewayFlags): OpenSink {
  const inputs = [tlsCert, tlsKey].filter((path) => path !== undefined);
  new Outputs(dir, inputs).claim(output, "--output");
  return async () => (await import("../../oblivious/gateway/report-log.js")).openReportFile(output, warn);
}

function store(flags: StoreFlags): OpenSink {
  const options = { ...flags, accept: acceptedSources(flags) };
  return async (onError) =>
    (await import("../../oblivious/gateway/report-store.js")).openReportStore({ ...options, onError });
}

async function runGateway(flags: GatewayFlags, command: Command): Promise<void> {
  const { output, dir } = flags;
  const storeFlags = ["store", "accept", "late"].filter(
    (name) => command.getOptionValueSource(name) === "cli",
  );
  if (output === undefined ? !flags.store || !flags.accept : storeFlags.length > 0) {
    throw new StarError(
      "USAGE",
      "a gateway needs either --output, or --store with --accept",
      "give --store DIR --accept star.json for star collect, or -o FILE to append every report to one file",
    );
  }
  const openSink = output === undefined ? store(flags as StoreFlags) : oneFile(output, flags);
  const { gatewayService } = await import("../../oblivious/gateway/service.js");
  await serve(flags, (onError) => gatewayService(dir, () => openSink(onError), onError));
}

function gateway(): Command {
  const server = define(
    "gateway",
    "open sealed reports and store them",
    "Opens each sealed report with gateway.key. The gateway acknowledges a valid report once that report is on disk. On SIGHUP it reopens the -o file and reads the keys again.",
    "star serve gateway --store reports --accept https://keys.example/star.json\nstar serve gateway --listen 127.0.0.1:8082 -o reports.ndjson",
  );
  addStoreOptions(server)
    .option("-o, --output <FILE>", "append every well-formed report here, in place of a store", nonEmpty)
    .addOption(dirOption());
  return addServerOptions(server, 8082).action(runGateway);
}

export function command(): Command {
  const servers = define(
    "serve",
    "run a party as an HTTP server",
    'Runs one party as a server. A server prints {"listening":URL} when it is ready, and answers GET /health. On SIGTERM it finishes its requests and exits. No server logs an address or a body.',
    "star serve randomness --rotate\nstar serve relay --to http://127.0.0.1:8082\nstar serve gateway -o reports.ndjson",
  );
  return withSubcommands(servers, [randomness(), relay(), gateway()]);
}
