// Forms in bulk, and damaged ones. They skip the randomness server, which no mailbox or aggregator can tell.

import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gatewayPubPath } from "../formats/store/key-folder.js";
import { sealBase } from "../kernels/native/hpke-batch.js";
import { makeBody } from "../protocol/client.js";
import { type Form, formOf, inputOf, packPlace, placeInfo, setupOf } from "../protocol/form.js";
import { decodeKeyConfigs } from "../protocol/ohttp/key-config.js";
import type { Parameters } from "../protocol/parameters.js";
import { measurementsOf, type Question, textOf } from "../protocol/questions.js";
import type { Report } from "../protocol/report.js";

/** The form of these questions, under the folder's `gateway.pub`. */
export const formIn = (dir: string, questions: Record<string, Question>): Form =>
  formOf(new Map(Object.entries(questions)), new Uint8Array(readFileSync(gatewayPubPath(dir))));

/** One client's report for each place. Each question's answers must be ones that it allows. */
export function reportsOf(form: Form, parameters: Parameters, answers: Record<string, unknown[]>): Report[] {
  const answersTo = (name = ""): string[] => (answers[name] ?? []).map(textOf);
  return form.rounds.flatMap((round) => {
    const setup = setupOf(round, parameters);
    const [group] = answersTo(round.question.by);
    return measurementsOf(round, answersTo(round.name), group).map((text) => {
      const r = hash("sha256", inputOf(round, text), "buffer");
      return { round: setup.round, ...makeBody(setup, { parts: [text] }, [r]) };
    });
  });
}

export function sealPlaces({ gateway }: Form, reports: readonly Report[]): Uint8Array[] {
  const [{ publicKey }] = decodeKeyConfigs(gateway);
  return reports.map((report) => sealBase(publicKey, placeInfo(report.round))(packPlace(report)));
}
