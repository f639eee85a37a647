// Tells which of star's own files something is. It only words a refusal, so ask it once reading has failed.

import { StarError } from "../errors.js";
import { isObject, parseJson } from "./json.js";

interface OwnFile {
  readonly what: string;
  /** The members that mark it, if it is JSON. */
  readonly members?: readonly string[];
  /** What writes it, if some flag wants such a file. */
  readonly maker?: string;
  /** What takes it, if it is a stage of a pipeline. */
  readonly next?: string;
}

/** The first that fits counts. */
const OWN_FILES = {
  state: { what: "a state file", members: ["state", "secret"], maker: "star blind --state" },
  "star.json": { what: "star.json", members: ["version", "publicKeys"], maker: "star keygen" },
  "star.key": { what: "the secret star.key", members: ["version", "seeds"], maker: "star keygen" },
  "gateway.pub": { what: "gateway.pub", maker: "star ohttp keygen" },
  "gateway.key": { what: "the secret gateway.key", members: ["version", "keys"], maker: "star ohttp keygen" },
  config: { what: "a client's config", members: ["gateway", "parameters"], maker: "star client config" },
  questions: { what: "a file of questions", members: ["version", "questions"] },
  store: { what: "a client's store", members: ["version", "outboxes"] },
  summary: { what: "a summary", members: ["version", "lines", "revealed"] },
  status: { what: "the output of star status", members: ["round", "fingerprint"] },
  reports: {
    what: "a plain report",
    members: ["round", "tag", "share", "ciphertext"],
    next: "pass it through star aggregate, or star ohttp seal",
  },
  sealed: { what: "a sealed report", members: ["sealed"], next: "pass it through star ohttp open" },
  requests: {
    what: "a randomness request",
    members: ["round", "blinded"],
    next: "pass it through star eval, then star encode --state",
  },
  responses: {
    what: "a randomness response",
    members: ["round", "evaluated"],
    maker: "star eval",
    next: "pass it through star encode --state",
  },
  measurements: {
    what: "a measurement or a result",
    members: ["measurement"],
    next: "star encode turns measurements into reports",
  },
} satisfies Record<string, OwnFile>;

export type FileKind = keyof typeof OWN_FILES;

/** A length of 41, a key id, and the id of X25519. */
const GATEWAY_PUB_START = /^\0\).\0 /s;

/** What a parsed line or file is, unless it is what was `wanted`. A value that is no object is a measurement. */
export function lookalikeOf(value: unknown, wanted: FileKind): OwnFile | undefined {
  const found = isObject(value)
    ? Object.values<OwnFile>(OWN_FILES).find(({ members }) => members?.every((name) => name in value))
    : OWN_FILES.measurements;
  return found === OWN_FILES[wanted] ? undefined : found;
}

export const looksLike = ({ what, next }: OwnFile): string =>
  `it looks like ${what}${next ? `; ${next}` : ""}`;

/** The error for a file that starts with `text`, if it is another of star's own. */
export function wrongFile(text: string, name: string, wanted: FileKind): StarError | undefined {
  const right: OwnFile = OWN_FILES[wanted];
  const value = parseJson(text) ?? parseJson(text.split("\n", 1)[0]);
  const found = GATEWAY_PUB_START.test(text)
    ? OWN_FILES["gateway.pub"]
    : isObject(value) && lookalikeOf(value, wanted);
  if (!found || found === right) return undefined;
  return new StarError(
    "BAD_FILE",
    `${name} is not ${right.what}: ${looksLike(found)}`,
    `give ${right.what} instead${right.maker ? `, which ${right.maker} writes` : ""}`,
  );
}

/** Runs `parse`, and names a wrong file if that fails. The parsers do not, which keeps this out of a page's bundle. */
export function parseAs<T>(
  wanted: FileKind,
  parse: (text: string, name: string) => T,
  text: string,
  name: string,
): T {
  try {
    return parse(text, name);
  } catch (error) {
    throw wrongFile(text, name, wanted) ?? error;
  }
}
