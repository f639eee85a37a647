// The client's cryptography: from a draft to the bytes of a post. A flush that makes no form never loads it.

import { concatBytes } from "@noble/hashes/utils.js";
import { toBase64url } from "../protocol/base64url.js";
import { blind, finalize, isSent, makeBody, makeReport, useSmallTable } from "../protocol/client.js";
import { encodePost, formOf, inputOf, packPlace, placeInfo, setupOf } from "../protocol/form.js";
import { formatSealed } from "../protocol/mail.js";
import type { Measurement } from "../protocol/measurement.js";
import { requestHeader, requestInfo } from "../protocol/ohttp/encapsulation.js";
import { sealBase } from "../protocol/ohttp/hpke.js";
import { decodeKeyConfigs } from "../protocol/ohttp/key-config.js";
import { digestOfKey } from "../protocol/ohttp/key-digest.js";
import { portableHpke } from "../protocol/ohttp/portable-hpke.js";
import { encodeReportRequest } from "../protocol/ohttp/report-message.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { measurementsOf, type Questions } from "../protocol/questions.js";
import { type RandomnessRequest, requestOf } from "../protocol/randomness.js";
import { currentSetup, type StarSetup } from "../protocol/setup.js";
import { toUtf8 } from "../protocol/utf8.js";
import type { Draft, Said } from "./answers.js";
import type { Config } from "./config.js";
import type { Sealed } from "./state.js";

useSmallTable();

/** Maps the items, and lets the application have its thread after every few. */
async function inSteps<T, U>(items: readonly T[], map: (item: T, index: number) => U): Promise<Awaited<U>[]> {
  const mapped: Awaited<U>[] = [];
  for (const [index, item] of items.entries()) {
    if (index % 8 === 7) await new Promise((resolve) => setTimeout(resolve));
    mapped.push(await map(item, index));
  }
  return mapped;
}

/** Under an HPKE encapsulation of its own. */
const sealTo = (gateway: Uint8Array, info: Uint8Array, plaintext: Uint8Array): Promise<Uint8Array> =>
  sealBase(portableHpke, decodeKeyConfigs(gateway)[0].publicKey, info, plaintext);

/** Reports of the collection's own round travel as `star ohttp seal` writes them. */
export async function sealLines(gateway: Uint8Array, reports: readonly string[]): Promise<Sealed> {
  const [{ keyId }] = decodeKeyConfigs(gateway);
  const lines = await inSteps(reports, async (report) => {
    const sealed = await sealTo(gateway, requestInfo(keyId), encodeReportRequest(toUtf8(report)));
    return `${formatSealed(concatBytes(requestHeader(keyId), sealed))}\n`;
  });
  return { body: lines.join(""), sealedTo: digestOfKey(gateway) };
}

/** A form that waits for its randomness. */
export interface Blinded {
  readonly request: RandomnessRequest;
  /**
   * Verifies the parsed response, seals, and tosses the coins. They come last, so that a sample cannot win a race by
   * being small. Without questions, the one report may be sampled out.
   */
  seal(response: unknown): Promise<Sealed | undefined>;
}

function blindReport(setup: StarSetup, gateway: Uint8Array, measurement: Measurement): Blinded {
  const query = blind(setup, measurement);
  async function seal(response: unknown): Promise<Sealed | undefined> {
    const report = makeReport(setup, measurement, finalize(setup, query, response));
    const sealed = await sealLines(gateway, [report]);
    return isSent(setup) ? sealed : undefined;
  }
  return { request: requestOf(setup.round, query), seal };
}

/** Every place is blinded, empty or not, and one request and one proof serve them all. */
async function blindForm(
  setup: StarSetup,
  questions: Questions,
  gateway: Uint8Array,
  content: readonly Said[],
): Promise<Blinded> {
  const form = formOf(questions, gateway);
  const places = form.rounds.flatMap((round, index) =>
    measurementsOf(round, content[index].answers, content[index].group).map((text) => ({ round, text })),
  );
  const queries = await inSteps(places, ({ round, text }) => blind(setup, { parts: [inputOf(round, text)] }));
  const all = (member: "inputs" | "blinds" | "blinded"): string[] => queries.flatMap((each) => each[member]);
  const query = { ...queries[0], inputs: all("inputs"), blinds: all("blinds"), blinded: all("blinded") };
  async function seal(response: unknown): Promise<Sealed> {
    const randomness = finalize(setup, query, response);
    const sealed = await inSteps(places, ({ round, text }, index) => {
      const own = setupOf(round, setup.parameters);
      const body = makeBody(own, { parts: [text] }, [randomness[index]]);
      return sealTo(gateway, placeInfo(own.round), packPlace(body));
    });
    const sample = sealed.map((place) => (isSent(setup) ? place : undefined));
    return { body: toBase64url(encodePost(form, sample)) };
  }
  return { request: requestOf(setup.round, query), seal };
}

export async function blindDraft(
  { questions, gateway }: Config,
  published: PublicParameters,
  { content }: Draft,
): Promise<Blinded> {
  const setup = currentSetup(published);
  return "parts" in content
    ? blindReport(setup, gateway, content)
    : blindForm(setup, questions as Questions, gateway, content);
}
