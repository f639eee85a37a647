// Results of forms as `star collect` leaves them, counted in the clear, so that thousands of clients cost nothing.

import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { answerTo } from "../client/answers.js";
import { rowsPath, summaryPath } from "../collector/results.js";
import type { AskedRound } from "../formats/results/summary.js";
import { groupBy } from "../group-by.js";
import { clientsBehind, estimateOf } from "../kernels/privacy/estimate.js";
import { type FormRound, formOf, setupOf } from "../protocol/form.js";
import { DEFAULTS, type Parameters } from "../protocol/parameters.js";
import { expectedDummies } from "../protocol/privacy.js";
import { measurementsOf, type Question, textOf } from "../protocol/questions.js";
import { roundOf } from "../protocol/round.js";

/** What a user recorded for each question: a value, or several with the newest first. */
export type User = Record<string, unknown>;

export interface Release {
  readonly questions: Record<string, Question>;
  readonly users: readonly User[];
  /** Stands for the gateway's key. */
  readonly key?: number;
}

interface Options extends Partial<Parameters> {
  /** The measurements of the collection's own round. */
  readonly earlier?: readonly unknown[];
  /** Changes the measurements of a question's round. */
  forge?(round: FormRound, measurements: string[]): string[];
  /** Draws the sample of a private epoch. */
  random?(): number;
  readonly summary?: object;
}

function said({ name, question }: FormRound, user: User): string[] {
  const answers = [user[name] ?? []].flat().flatMap((value) => answerTo(question, textOf(value)) ?? []);
  return [...new Set(answers)].slice(0, question.most ?? 1);
}

function placesOf(round: FormRound, user: User): string[] {
  const value = user[round.question.by ?? ""];
  const group = round.by && value !== undefined ? answerTo(round.by, textOf(value)) : undefined;
  return measurementsOf(round, said(round, user), group);
}

export function writeForms(
  folder: string,
  epoch: number,
  releases: readonly Release[],
  options: Options = {},
): void {
  const { earlier = [], forge = (_, all) => all, random = Math.random, summary, ...chosen } = options;
  const parameters = { ...DEFAULTS, collection: "app", threshold: 3, epoch, ...chosen };
  const { threshold, privacy } = parameters;
  const posted = releases.flatMap(({ questions, users, key = 0 }) =>
    formOf(new Map(Object.entries(questions)), Uint8Array.of(key)).rounds.map((round) => ({ round, users })),
  );

  const mail = new Map(earlier.length > 0 ? [[roundOf(parameters, "star").label, earlier.map(textOf)]] : []);
  const questions = Array.from(groupBy(posted, ({ round }) => round.id).values(), (same): AskedRound => {
    const [{ round }] = same;
    const { name, question, by, places } = round;
    const asked = { round: setupOf(round, parameters).round.label, name, question, by, places };
    const all = same.flatMap(({ users }) => users.flatMap((user) => placesOf(round, user)));
    const lines = forge(round, all).filter(() => !privacy || random() < privacy.rate);
    if (!privacy && lines.length > 0 && lines.length < threshold * places)
      return { ...asked, missing: "withheld" };
    if (lines.length > 0) mail.set(asked.round, lines);
    if (!privacy) return { ...asked, clients: lines.length / places };
    const {
      estimate: clients,
      low,
      high,
    } = clientsBehind(lines.length + expectedDummies(privacy), places, privacy);
    return { ...asked, clients, low, high };
  });

  const counts = { revealed: 0, hidden: 0, duplicates: 0, rejected: 0, unrecoverable: 0, largestHidden: 0 };
  let text = "";
  for (const [round, lines] of mail) {
    for (const [measurement, { length: count }] of groupBy(lines, String)) {
      counts[count < threshold ? "hidden" : "revealed"] += count;
      if (count < threshold) continue;
      const members = { count, ...(privacy && estimateOf(count, privacy.rate, threshold)), epoch, round };
      text += `{"measurement":${measurement},${JSON.stringify(members).slice(1)}\n`;
    }
  }
  const whole = {
    version: 1,
    ...counts,
    rounds: Array.from(mail, ([round, { length }]) => ({ round, reports: length })),
    innerLayers: [],
    collection: "app",
    epoch,
    epsilon: privacy?.epsilon,
    delta: privacy?.delta,
    rows: createHash("sha256").update(text).digest("hex"),
    questions: questions.length > 0 ? questions : undefined,
    final: true,
    ...summary,
  };
  mkdirSync(folder, { recursive: true });
  writeFileSync(rowsPath(folder, epoch), text);
  writeFileSync(summaryPath(folder, epoch), JSON.stringify(whole));
}
