// A form is all that one client says in one epoch. Its shape depends only on the questions, and each of its places
// is one sealed report, in its question's own round.
//
//   a post    the form's id ‖ a bit for each place that follows ‖ those places
//   a place   HPKE(tag ‖ share ‖ ciphertext), to the gateway's key and bound to the round's label

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, concatBytes, hexToBytes } from "@noble/hashes/utils.js";
import { StarError } from "../errors.js";
import { toBase64url } from "./base64url.js";
import { FIELDS } from "./fields.js";
import type { JsonObject } from "./json.js";
import { MAX_PAD_BYTES, type Parameters, parametersOf } from "./parameters.js";
import {
  answersOf,
  MAX_PLACES,
  measurementsOf,
  placesOf,
  type Question,
  type Questions,
  roomOf,
  type Section,
  sectionsOf,
  textOf,
} from "./questions.js";
import { GCM_TAG_BYTES, type ReportBody, TAG_BYTES } from "./report.js";
import { type Round, roundOf } from "./round.js";
import type { Setup } from "./setup.js";
import { toUtf8, utf8Length } from "./utf8.js";

export const FORM_VERSION = 1;
const ID_BYTES = 16;
/** HPKE's encapsulated key, and its tag. */
const SEAL_BYTES = 32 + GCM_TAG_BYTES;

export interface FormRound extends Section {
  readonly id: string;
  readonly padBytes: number;
}

export interface Form {
  readonly id: string;
  readonly questions: Questions;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
  readonly rounds: readonly FormRound[];
  readonly places: number;
}

const idOf = (...items: unknown[]): string => bytesToHex(sha256(toUtf8(textOf(items))).subarray(0, ID_BYTES));

/** All of a question that bears on its answers, however the file spells it. */
export function meaningOf(question: Question): object {
  const { about: _, ...members } = question;
  return {
    ...members,
    most: members.most ?? 1,
    ...(members.values && { values: answersOf(question)?.sort() }),
  };
}

/** Holds the longest answer or the last empty place, the longest group, and the zero byte. */
function paddingOf(section: Section): number {
  const filler = (question: Question): string => "0".repeat(Math.max(roomOf(question), "null".length));
  const group = section.by && filler(section.by);
  const longest = [[filler(section.question)], []].flatMap((answers) =>
    measurementsOf(section, answers, group),
  );
  return Math.max(...longest.map(utf8Length)) + 1;
}

const unusable = (why: string, hint: string): StarError =>
  new StarError("BAD_FILE", `the questions cannot be used: ${why}`, hint);

export function formOf(questions: Questions, gateway: Uint8Array): Form {
  const places = placesOf(questions);
  if (places > MAX_PLACES)
    throw unusable(
      `the form has ${places} places, and the limit is ${MAX_PLACES}`,
      'ask less, or lower a "most"',
    );
  const rounds = sectionsOf(questions).map((section) => {
    const { name, question, by } = section;
    const padBytes = paddingOf(section);
    if (padBytes > MAX_PAD_BYTES - 2048)
      throw unusable(`an answer to ${JSON.stringify(name)} is too long`, "shorten the values");
    const meanings = [meaningOf(question), by ? meaningOf(by) : null];
    return { ...section, id: idOf("star question 1", name, ...meanings, toBase64url(gateway)), padBytes };
  });
  return { id: idOf("star form 1", ...rounds.map(({ id }) => id)), questions, gateway, rounds, places };
}

/** As it is registered and stored. */
export const formToJson = ({ id, questions, gateway }: Form): JsonObject => ({
  version: FORM_VERSION,
  id,
  questions: Object.fromEntries(questions),
  gateway: toBase64url(gateway),
});

/** The rounds of several forms, each once. */
export function roundsOf(forms: readonly Form[]): (FormRound & Pick<Form, "gateway">)[] {
  const all = forms.flatMap(({ rounds, gateway }) => rounds.map((round) => ({ ...round, gateway })));
  return [...new Map(all.map((round) => [round.id, round])).values()];
}

/** A question's round in the epoch of the collection's `parameters`. */
export function setupOf({ id, padBytes }: FormRound, collection: Parameters): Setup {
  const parameters = { ...parametersOf(collection), padBytes, auxBytes: 0 };
  return { parameters, round: roundOf(parameters, "star", id) };
}

/** What is blinded for a place, in the collection's own round. No measurement of that round starts with a zero byte. */
export const inputOf = ({ id }: FormRound, measurement: string): string => `\0${id}${measurement}`;

/** HPKE's `info`. It differs from Oblivious HTTP's, and keeps a place from counting in another round. */
export const placeInfo = ({ label }: Round): Uint8Array => toUtf8(`star place 1\0${label}`);

export const packPlace = ({ tag, share, ciphertext }: ReportBody): Uint8Array =>
  concatBytes(tag, share, ciphertext);

export function unpackPlace({ field }: Round, bytes: Uint8Array): ReportBody {
  const end = TAG_BYTES + FIELDS[field].shareBytes;
  return {
    tag: bytes.subarray(0, TAG_BYTES),
    share: bytes.subarray(TAG_BYTES, end),
    ciphertext: bytes.subarray(end),
  };
}

export const sealedBytesOf = ({ field, padBytes }: Parameters): number =>
  SEAL_BYTES + TAG_BYTES + FIELDS[field].shareBytes + padBytes + GCM_TAG_BYTES;

/** A place that was sampled out is `undefined`. */
export function encodePost({ id }: Form, places: readonly (Uint8Array | undefined)[]): Uint8Array {
  const bitmap = new Uint8Array(Math.ceil(places.length / 8));
  for (const [index, place] of places.entries()) if (place) bitmap[index >> 3] |= 1 << (index & 7);
  return concatBytes(hexToBytes(id), bitmap, ...places.filter((place) => place !== undefined));
}

export const formIdIn = (post: Uint8Array): string => bytesToHex(post.subarray(0, ID_BYTES));

export interface Place {
  readonly label: string;
  readonly sealed: Uint8Array;
}

/** `undefined` unless the post is exactly this form. Only in a private round may it leave places out. */
export function decodePost(form: Form, parameters: Parameters, post: Uint8Array): Place[] | undefined {
  const bitmap = post.subarray(ID_BYTES, ID_BYTES + Math.ceil(form.places / 8));
  const places: Place[] = [];
  let [index, at] = [0, ID_BYTES + Math.ceil(form.places / 8)];
  for (const each of form.rounds) {
    const setup = setupOf(each, parameters);
    const length = sealedBytesOf(setup.parameters);
    for (const end = index + each.places; index < end; index++) {
      if (!((bitmap[index >> 3] >> (index & 7)) & 1)) continue;
      places.push({ label: setup.round.label, sealed: post.subarray(at, at + length) });
      at += length;
    }
  }
  const hasSpareBits = bitmap[index >> 3] >> (index & 7) > 0;
  const isWhole = parameters.privacy !== undefined || places.length === form.places;
  return at === post.length && isWhole && !hasSpareBits ? places : undefined;
}

/** The most reports that one form can put into a count. */
export const widthOf = ({ rounds }: Form): number => Math.max(...rounds.map(({ places }) => places));

/** What one sender may add to a count by default. Alone, it brings no value to the threshold, unless that is 1. */
export const mostFromOneSender = (threshold: number): number => Math.max(1, Math.floor(threshold / 2));
