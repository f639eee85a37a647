// What the key files remember of closed epochs. Dummies are made after the rotation, which may have changed
// the parameters, and under the wrong label or weight they would cover nothing.

import { isInteger, isObject } from "./json.js";
import {
  findBadParameter,
  findPrivacyConflict,
  MAX_EPOCH,
  type Parameters,
  parametersOf,
} from "./parameters.js";
import type { VersionedFile } from "./versioned-file.js";

const KEPT = ["threshold", "field", "padBytes", "harden", "privacy"] as const;
const MAX_SPANS = 8;

/** Epochs that were open one after the other. Only private ones have `parameters`, the same for them all. */
export interface Span {
  readonly first: number;
  readonly last: number;
  readonly parameters?: Pick<Parameters, (typeof KEPT)[number]>;
}

export interface ClosedEpochs {
  /** In the order in which they closed. Absent unless some were private. */
  readonly closed?: readonly Span[] | undefined;
}

function spanOf(first: number, last: number, source: Parameters | undefined): Span {
  if (!source?.privacy) return { first, last };
  const { threshold, field, padBytes, harden, privacy } = parametersOf(source);
  return { first, last, parameters: { threshold, field, padBytes, harden, privacy } };
}

/** `closed`, once the epoch that is open has joined it. */
export function afterClosing(open: Parameters & ClosedEpochs): readonly Span[] | undefined {
  const { epoch, closed = [] } = open;
  const span = spanOf(epoch, epoch, open);
  const latest = closed.at(-1);
  const continues =
    latest?.last === epoch - 1 && JSON.stringify(latest.parameters) === JSON.stringify(span.parameters);
  const spans = continues
    ? [...closed.slice(0, -1), { ...latest, last: epoch }]
    : [...closed, span].slice(-MAX_SPANS);
  return spans.some(({ parameters }) => parameters) ? spans : undefined;
}

/** The private parameters that a closed epoch had. It has several sets if it was opened again. */
export function closedParameters(
  { collection, closed = [] }: Parameters & ClosedEpochs,
  epoch: number,
): Parameters[] {
  return closed.flatMap(({ first, last, parameters }) =>
    parameters && first <= epoch && epoch <= last ? { ...parameters, collection, epoch, auxBytes: 0 } : [],
  );
}

export function closedIn(file: VersionedFile): ClosedEpochs {
  const { closed } = file.members;
  if (closed === undefined) return {};
  const malformed = '"closed" must list spans of epochs, each with its "first" and "last"';
  if (!Array.isArray(closed)) throw file.damaged(malformed);
  function read(span: unknown): Span {
    if (
      !isObject(span) ||
      !isInteger(span.first, 0, MAX_EPOCH) ||
      !isInteger(span.last, span.first, MAX_EPOCH)
    )
      throw file.damaged(malformed);
    if (span.parameters === undefined) return spanOf(span.first, span.last, undefined);
    const members = isObject(span.parameters) ? span.parameters : {};
    const parameters = members as unknown as Parameters;
    const problem = findBadParameter(members, KEPT) ?? findPrivacyConflict(parameters);
    if (problem !== undefined) throw file.damaged(`in "closed", ${problem}`);
    return spanOf(span.first, span.last, parameters);
  }
  return { closed: closed.map(read) };
}
