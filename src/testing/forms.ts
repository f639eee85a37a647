// Forms in bulk, without the randomness phase: equal measurements get an equal r from a plain hash.
// No later party can tell, so these forms are counted as a real client's are.

import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { makeReports } from "../formats/reports/make-reports.js";
import { gatewayPubPath } from "../formats/store/key-folder.js";
import { sealBase } from "../kernels/native/hpke-batch.js";
import {
  type Form,
  type FormRound,
  formOf,
  inputOf,
  packPlace,
  placeInfo,
  setupOf,
} from "../protocol/form.js";
import { decodeKeyConfigs } from "../protocol/ohttp/key-config.js";
import type { Parameters } from "../protocol/parameters.js";
import { measurementsOf, type Question, textOf } from "../protocol/questions.js";
import { parseReport, type Report } from "../protocol/report.js";
import { linesIn } from "./servers.js";

/** The form of these questions, under the folder's `gateway.pub`. */
export const formIn = (dir: string, questions: Record<string, Question>): Form =>
  formOf(new Map(Object.entries(questions)), new Uint8Array(readFileSync(gatewayPubPath(dir))));

/** One client's answers, by the name of their question. Each must be one that its question allows. */
export type Answers = Readonly<Record<string, readonly unknown[]>>;

function reportsIn(round: FormRound, parameters: Parameters, clients: readonly Answers[]): Report[] {
  const measurements = clients.flatMap((answers) => {
    const answersTo = (name = ""): string[] => answers[name]?.map(textOf) ?? [];
    return measurementsOf(round, answersTo(round.name), answersTo(round.question.by)[0]);
  });
  const parts = [...new Set(measurements)];
  const choices = Uint32Array.from(measurements, (each) => parts.indexOf(each));
  const randomness = parts.map((each) => hash("sha512", inputOf(round, each), "binary"));
  const inputs = { setup: setupOf(round, parameters), count: choices.length, parts, choices, randomness };
  const { bytes } = makeReports({ ...inputs, aux: [], seed: undefined, firstIndex: 0 }, new Map());
  return linesIn(Buffer.from(bytes).toString()).map((line) => parseReport(line) as Report);
}

/** One client's report for each place. */
export const reportsOf = (form: Form, parameters: Parameters, answers: Answers): Report[] =>
  form.rounds.flatMap((round) => reportsIn(round, parameters, [answers]));

export function sealPlaces({ gateway }: Form, reports: readonly Report[]): Uint8Array[] {
  const [{ publicKey }] = decodeKeyConfigs(gateway);
  const sealers: Record<string, ReturnType<typeof sealBase>> = {};
  return reports.map((report) => {
    sealers[report.round.label] ??= sealBase(publicKey, placeInfo(report.round));
    return sealers[report.round.label](packPlace(report));
  });
}

/** For each client, all the sealed places of its form, as `encodePost` takes them. */
export function sealedPlaces(
  form: Form,
  parameters: Parameters,
  clients: readonly Answers[],
): Uint8Array[][] {
  const byRound = form.rounds.map((round) => sealPlaces(form, reportsIn(round, parameters, clients)));
  return clients.map((_, client) =>
    form.rounds.flatMap(({ places }, index) => byRound[index].slice(client * places, (client + 1) * places)),
  );
}
