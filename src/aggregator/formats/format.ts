// All that the aggregator knows of a report's bytes. Text crosses this interface as binary strings: see `binaryOf`.

import type { KernelField } from "../../kernels/field/kernel.js";
import type { Fault, Round } from "../../protocol/round.js";
import type { Lines, RoundLimits } from "../records/kernel.js";
import type { Group } from "../records/record.js";

/** A report or a layer without its label: tag ‖ share ‖ ciphertext. */
export type Body = Uint8Array;

export interface Format {
  /** Any multiple of 8. */
  readonly tagBytes: number;
  /** The report on a line. Its `label` becomes the scope: only reports with one scope and one tag are a group. */
  parse(line: Buffer): { readonly round: Pick<Scheme, "label" | "threshold">; readonly body: Body } | Fault;
  /** What the SIMD scanner takes in place of `parse`, and for reports, which of those with a label. */
  readonly lines: Lines;
  limitsOf?(label: string): { readonly threshold: number; readonly limits: RoundLimits } | undefined;
  /** The ways to open a group of this outermost scope, likeliest first. There is at least one. */
  claimsOf(scope: string, group: Group): readonly Claim[];
}

/** What some of a group's reports say of their sharing. Where the label settles that, they all say the same. */
export interface Claim {
  readonly scheme: Scheme;
  readonly members: Group;
}

/** How the reports of one round are opened. */
export interface Scheme {
  readonly label: string;
  /** Absent if it is no number. */
  readonly epoch: number | undefined;
  readonly threshold: number;
  /** Whether measurements are arrays, of which each layer holds one attribute. */
  readonly layered: boolean;
  readonly field: KernelField;
  /** How much of a share is its x. */
  readonly xBytes: number;
  /** Present if the round is one that a `star.json` can describe. */
  readonly round?: Round;
  /** How much of what follows a share is not ciphertext. */
  readonly headerBytes?: number;
  /** Checks a recovered secret against the tag. `parts` are those of the layers around the group. */
  unlock(tag: Buffer, secret: Uint8Array, parts: readonly string[]): Decrypter | undefined;
}

/** Bytes, with a view that reads them a word at a time. */
export interface Words {
  readonly bytes: Buffer;
  readonly view: DataView;
}

/** Where some bytes start and end. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

/** What wraps a layer. It stays where it was decrypted, since views of its own would cost more than reading it. */
export interface Wrapped extends Words, Span {}

/** What a report says. */
export interface Plaintext {
  /** A canonical part, and any aux behind a zero byte. */
  readonly text: string;
  /** The next layer, unless this one is the last. It is always a member, so that V8 sees one shape. */
  readonly inner: Wrapped | undefined;
}

/** Reads the reports of one group. What a method returns is valid until it is called again. */
export interface Decrypter {
  /** Whether it takes the key to change what a report says. */
  readonly authenticated: boolean;
  /** One result for each of the records, in which share ‖ ciphertext starts at `shareAt`. */
  decrypt(records: Buffer, shareAt: number): (Plaintext | Fault)[];
  /** `undefined` if the layer is broken. */
  innerLayer(inner: Wrapped): Body | undefined;
}

export function partOf(text: string): string {
  const zero = text.indexOf("\0");
  return zero < 0 ? text : text.slice(0, zero);
}
