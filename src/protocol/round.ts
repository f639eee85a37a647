import { findBadParameter, type Parameters } from "./parameters.js";
import { isRate, RATE_STEPS } from "./privacy.js";

export type Mode = "star" | "lite";

/** What a round label says. A reader needs neither `padBytes` nor `auxBytes`, so formats 1 and 2 leave them out. */
export interface Round extends Omit<Parameters, "padBytes" | "auxBytes" | "privacy"> {
  /** In a private round: the probability with which each report was sent, and the length of every plaintext. */
  readonly sampling?: { readonly rate: number; readonly padBytes: number } | undefined;
  /** In the round of one question of a form: its id, and the length of every plaintext. */
  readonly question?: { readonly id: string; readonly padBytes: number } | undefined;
  readonly mode: Mode;
  readonly label: string;
}

/** Why a stranger's line cannot be used. `reason` never quotes more of the line than a number. */
export interface Fault<Kind extends string = string> {
  readonly kind: Kind;
  readonly reason: string;
}

/** The format version, and what follows the collection in its labels. */
function formatOf({ layers, sampling, question }: Omit<Round, "label">): (string | number)[] {
  const rate = sampling ? [Math.round(sampling.rate * RATE_STEPS)] : [];
  if (question) return [4, question.id, question.padBytes, ...rate];
  if (sampling) return [3, ...rate, sampling.padBytes];
  return layers === undefined ? [1] : [2, layers];
}

function labelled(members: Omit<Round, "label">): Round {
  const { mode, field, threshold, harden, epoch, collection, layers, sampling, question } = members;
  const [version, ...more] = formatOf(members);
  const label = [version, mode, field, threshold, harden, epoch, collection, ...more].join(".");
  const round = { label, mode, field, threshold, harden, epoch, collection, layers, sampling };
  return question ? { ...round, question } : round;
}

/** With an `id`, the round of that question, whose length the parameters must have. */
export function roundOf(parameters: Parameters, mode: Mode, id?: string): Round {
  const { privacy, padBytes } = parameters;
  const question = id === undefined ? undefined : { id, padBytes };
  return labelled({ ...parameters, mode, sampling: privacy && { rate: privacy.rate, padBytes }, question });
}

export function parseRound(label: string): Round | Fault<"unknown-version" | "bad-round"> {
  const [version, mode, field, threshold, harden, epoch, collection, ...more] = label.split(".", 10);
  if (!/^[1-9]\d{0,8}$/.test(version) && version !== "0") {
    return { kind: "bad-round", reason: "the round label does not start with a format version" };
  }
  if (!["1", "2", "3", "4"].includes(version)) {
    const reason = `unknown format version ${version}; this release reads 1, 2, 3 and 4`;
    return { kind: "unknown-version", reason };
  }
  const padBytes = Number(more[1]);
  const rate = version === "3" ? more[0] : version === "4" ? more[2] : undefined;
  const sampling =
    version === "3" || rate !== undefined ? { rate: Number(rate) / RATE_STEPS, padBytes } : undefined;
  const question = version === "4" ? { id: more[0], padBytes } : undefined;
  const members = {
    field,
    threshold: Number(threshold),
    harden,
    epoch: Number(epoch),
    collection,
    ...(version === "2" && { layers: Number(more[0]) }),
    ...((sampling || question) && { padBytes }),
  };
  let problem = findBadParameter(members, Object.keys(members) as (keyof Parameters)[]);
  if (sampling && !isRate(sampling.rate))
    problem ??= `the rate must be from 1 to ${RATE_STEPS - 1} thousandths`;
  if (members.padBytes === 1) problem ??= "the length must hold a measurement and its zero byte";
  if (question && !/^[\da-f]{32}$/.test(question.id)) problem ??= "a question's id is 32 hexadecimal digits";
  if (mode !== "star" && mode !== "lite") problem = "the mode must be star or lite";
  const round = labelled({ ...members, mode, sampling, question } as Round);
  if (problem === undefined && round.label === label) return round;
  return {
    kind: "bad-round",
    reason: `bad round label for format version ${version}: ${problem ?? "it has an extra part or a misspelled number"}`,
  };
}
