// What `star blind` leaves for `star encode --state`: a header line, a line for each batch, and an end
// marker with a digest of the rest, so that a cut or altered file is refused before any report is made.
//
//   {"state":"star blind","version":…,"secret":…}   with the epoch's members of star.json, except `closed`
//   {"firstSlot":…,"slots":[…],"measurements":[{"parts":[…],"aux":…}],"queries":[…]}   a `PlainBatch`, and each `Query`
//   {"end":"<the SHA-256 of all earlier lines, in base64url>"}
//
// A later batch may reuse or overwrite earlier slots, whose numbers are below 2^19.

import { createHash, type Hash, randomBytes } from "node:crypto";
import { existsSync, readSync } from "node:fs";
import { ifPossible, StarError } from "../errors.js";
import { PRIVATE, requireRegularFile, sizeOf, withOpen } from "../platform/files/files.js";
import { Replacement } from "../platform/files/replacement.js";
import { attempt } from "../platform/files/system-error.js";
import { Backlog } from "../platform/spill/backlog.js";
import { jsonValues } from "../platform/text/json-values.js";
import { MAX_LINE_BYTES, readLines } from "../platform/text/lines.js";
import { textOf } from "../platform/text/repairs.js";
import { fileSource, type Source } from "../platform/text/source.js";
import { toBase64url } from "../protocol/base64url.js";
import { parseJson } from "../protocol/json.js";
import { wrongFile } from "../protocol/own-files.js";
import { formatVersion } from "../protocol/parameters.js";
import { parseParameters } from "../protocol/public-parameters.js";
import { type StarSetup, starSetup } from "../protocol/setup.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import { plural } from "../words.js";
import { packBatch, unpackBatch } from "./batches.js";
import type { AnsweredBatch, BlindedBatch } from "./encoder.js";
import { answerBatch } from "./exchange.js";

const HEADER_START = '{"state":"star blind",';
const MARKER_START = '{"end":';
/** A batch holds a few MiB of text, which escaping can multiply. */
const MAX_STATE_LINE_BYTES = 64 << 20;
const START_AGAIN = "run star blind again, and let it finish";

function markerOf(digest: Hash): string {
  return `${MARKER_START}"${digest.digest("base64url")}"}`;
}

function textAt(path: string, position: number, length: number): string {
  const bytes = Buffer.alloc(length);
  const read = withOpen(path, "r", (fd) => readSync(fd, bytes, 0, length, position));
  return bytes.toString("latin1", 0, read);
}

/** Refuses to replace anything but an empty file or a state that was never finished. */
function checkReplaceable(path: string): void {
  const size = sizeOf(path);
  if (size === 0) return;
  const [head, tail] = [0, Math.max(0, size - 64)].map((position) => textAt(path, position, 64));
  const isState = head.startsWith(HEADER_START) || HEADER_START.startsWith(head);
  if (isState && !/\n\{"end":"[\w-]+"\}\s*$/.test(tail)) return;
  throw new StarError(
    "EXISTS",
    `${path} already exists, and ${isState ? "is a finished state that may be waiting for its responses" : "is not a state file"}`,
    `${isState ? "finish it with star encode --state" : "name another file"}, or replace it with --force`,
  );
}

export class StateWriter {
  private readonly file: Replacement;
  private readonly digest = createHash("sha256");

  /** A test `seed` stands in for the random secret. */
  constructor(
    path: string,
    { parameters, publicKey, test }: StarSetup,
    seed: string | undefined,
    force: boolean,
  ) {
    requireRegularFile(path, "write");
    if (!force) attempt(`read ${path}`, () => checkReplaceable(path));
    this.file = new Replacement(path, PRIVATE);
    this.line({
      state: "star blind",
      version: formatVersion(parameters),
      ...parameters,
      ...(test && { test }),
      publicKeys: { [parameters.epoch]: publicKey },
      secret: seed ?? toBase64url(randomBytes(32)),
    });
  }

  add({ batch, queries }: BlindedBatch): void {
    this.line({ ...unpackBatch(batch), queries });
  }

  /**
   * `requests` makes the requests final. It runs once the state is whole on disk but before that is in place,
   * since a finished state without its requests would block the rerun.
   */
  commit(requests?: () => void): void {
    this.file.write(`${markerOf(this.digest)}\n`);
    this.file.sync();
    requests?.();
    this.file.commit();
  }

  private line(value: object): void {
    const text = `${JSON.stringify(value)}\n`;
    this.digest.update(text);
    this.file.write(text);
  }
}

export interface State {
  readonly setup: StarSetup;
  /** Each x and each coin follows from it, as from a test seed, so that a retry gives the same reports. */
  readonly secret: string;
  batches(): AsyncIterable<BlindedBatch>;
}

async function* stateLines(path: string): AsyncGenerator<string> {
  for await (const { bytes } of readLines(fileSource(path).bytes, MAX_STATE_LINE_BYTES))
    yield bytes.toString().trimEnd();
}

async function* batchesIn(path: string): AsyncGenerator<BlindedBatch> {
  for await (const line of stateLines(path)) {
    if (line.startsWith(HEADER_START) || line.startsWith(MARKER_START)) continue;
    const { queries, ...batch } = JSON.parse(line);
    yield { batch: packBatch(batch), queries };
  }
}

export async function readState(path: string): Promise<State> {
  if (!existsSync(path)) {
    throw new StarError(
      "MISSING",
      `the state file ${path} does not exist`,
      "star blind --state writes it, and a finished star encode removes it",
    );
  }
  // It is read more than once.
  requireRegularFile(path, "read");
  return checkedState(path).catch((error: unknown) => {
    throw wrongFile(ifPossible(() => textAt(path, 0, MAX_LINE_BYTES)) ?? "", path, "state") ?? error;
  });
}

async function checkedState(path: string): Promise<State> {
  const digest = createHash("sha256");
  let header: VersionedFile | undefined;
  let last: string | undefined;
  for await (const line of stateLines(path)) {
    if (last === undefined) header = new VersionedFile(line, path, START_AGAIN);
    else digest.update(`${last}\n`);
    last = line;
  }
  if (header === undefined || !last?.startsWith(MARKER_START)) {
    throw new StarError(
      "BAD_FILE",
      `${path} has no end marker: it is unfinished, cut short, or not a state file`,
      START_AGAIN,
    );
  }
  const { secret } = header.members;
  if (last !== markerOf(digest) || typeof secret !== "string")
    throw header.damaged("it was changed after it was written");
  const setup = starSetup(parseParameters(JSON.stringify(header.members), path));
  return { setup, secret, batches: () => batchesIn(path) };
}

/** What `star eval` wrote, at once or days ago. */
export type Responses = Backlog<[text: string, place: string]>;

/** In `blind | eval | encode` the state is whole only once the responses end, so they are all read first. */
export async function collectResponses(sources: readonly Source[]): Promise<Responses> {
  const responses: Responses = new Backlog(256);
  for (const source of sources) {
    for await (const pieces of jsonValues(await textOf(source), true)) {
      for (const { bytes, number } of pieces)
        responses.push([bytes.toString(), `${source.name} line ${number}`]);
    }
  }
  return responses;
}

/** Fails before any report is made unless there is exactly one response for each request. */
async function checkCount(state: State, responses: Responses): Promise<void> {
  let requests = 0;
  for await (const { queries } of state.batches()) requests += queries.length;
  if (requests === responses.length) return;
  const cause =
    responses.length < requests ? "a response is missing" : "some are repeated or come from another run";
  throw new StarError(
    "BAD_RESPONSE",
    `the state has ${plural(requests, "request")}, but the input has ${plural(responses.length, "response")}: ${cause}`,
    "pass this run's requests through star eval once, and give all its output to star encode --state",
  );
}

/** Pairs the state's batches with their responses. */
export async function* resume(state: State, responses: Responses): AsyncGenerator<AnsweredBatch> {
  let latest: [text: string, place: string] | undefined;
  try {
    await checkCount(state, responses);
    for await (const blinded of state.batches()) {
      yield await answerBatch(state.setup, blinded, async () => {
        latest = responses.shift();
        const [text, place] = latest ?? ["", "a missing response"];
        return [parseJson(text), place];
      });
    }
  } catch (error) {
    latest ??= responses.shift();
    throw (latest && wrongFile(...latest, "responses")) ?? error;
  } finally {
    responses.close();
  }
}
