// Adds a form, its posts and their batch to a fixture's folder, which must be the current one and hold the keys.
// No command makes a form that repeats, so this takes the client's steps with every random choice seeded.

import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { formatForm } from "../src/formats/store/forms.js";
import { publishedKeys } from "../src/formats/store/gateway-keys.js";
import { readPublished } from "../src/formats/store/key-folder.js";
import { encrypt, nativeHpke } from "../src/kernels/native/hpke.js";
import { keySchedule } from "../src/kernels/native/hpke-batch.js";
import { keyPair } from "../src/key-holder/keys.js";
import { evaluate } from "../src/key-holder/tasks.js";
import { toBase64url } from "../src/protocol/base64url.js";
import { blind, finalize, isSent, makeBody, seededCoin, seededX } from "../src/protocol/client.js";
import {
  decodePost,
  encodePost,
  type FormRound,
  formOf,
  inputOf,
  packPlace,
  placeInfo,
  setupOf,
} from "../src/protocol/form.js";
import { formatSealed } from "../src/protocol/mail.js";
import { measurementsOf, textOf } from "../src/protocol/questions.js";
import { parseQuestions } from "../src/protocol/questions-file.js";
import { requestOf } from "../src/protocol/randomness.js";
import { starSetup } from "../src/protocol/setup.js";

const SEED = "fixture";

const read = (name: string): string => readFileSync(name, "utf8");
const writeLines = (name: string, lines: readonly string[]): void =>
  writeFileSync(name, `${lines.join("\n")}\n`);
const seededKey = (name: string): Buffer => hash("sha256", `${SEED} ${name}`, "buffer");

const published = readPublished(".");
const collection = starSetup(published);
const { secretKey } = keyPair(JSON.parse(read("star.key")).seeds[published.epoch]);
const gatewayKey = { keyId: 1, privateKey: seededKey("gateway") };
const { pkm } = nativeHpke.importPrivateKey(gatewayKey.privateKey);
const form = formOf(parseQuestions(read("questions.json"), "questions.json"), publishedKeys([gatewayKey]));

const randomness = new Map<string, Uint8Array[]>();

function randomnessOf(input: string): Uint8Array[] {
  if (!randomness.has(input)) {
    const query = blind(collection, { parts: [input] });
    const request = requestOf(collection.round, query);
    randomness.set(input, finalize(collection, query, evaluate({ request, secretKey, seed: SEED })));
  }
  return randomness.get(input) as Uint8Array[];
}

/** `index` counts the places of all the posts, sent or not. */
function seal(round: FormRound, measurement: string, index: number): Uint8Array | undefined {
  const setup = setupOf(round, published);
  if (!isSent(setup, seededCoin(SEED, setup.round, index))) return undefined;
  const r = randomnessOf(inputOf(round, measurement));
  const body = makeBody(setup, { parts: [measurement] }, r, seededX(SEED, index));
  const { pkm: enc, dh } = nativeHpke.importPrivateKey(seededKey(`place ${index}`));
  const { key, nonce } = keySchedule(pkm, placeInfo(setup.round))(dh(nativeHpke.importPublicKey(pkm)), enc);
  return Buffer.concat([enc, encrypt(key, nonce, new Uint8Array(), packPlace(body))]);
}

function postOf(line: string, client: number): Uint8Array {
  const answers: Record<string, unknown[]> = JSON.parse(line);
  const answersTo = (name = ""): string[] => (answers[name] ?? []).map(textOf);
  const places = form.rounds.flatMap((round) => {
    const [group] = answersTo(round.question.by);
    return measurementsOf(round, answersTo(round.name), group).map((text) => ({ round, text }));
  });
  return encodePost(
    form,
    places.map(({ round, text }, index) => seal(round, text, client * form.places + index)),
  );
}

const posts = read("answers.ndjson").trimEnd().split("\n").map(postOf);
const places = posts.flatMap((post) => decodePost(form, published, post) ?? []);
const keys = [{ ...gatewayKey, privateKey: toBase64url(gatewayKey.privateKey) }];

writeFileSync("gateway.key", `${JSON.stringify({ version: 1, keys }, null, 2)}\n`);
writeFileSync("gateway.pub", form.gateway);
writeFileSync("form.json", formatForm(form));
writeLines("posts.txt", posts.map(toBase64url));
writeLines("batch.ndjson", places.map(({ sealed, label }) => formatSealed(sealed, label)).sort());
