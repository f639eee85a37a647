import { readFileSync } from "node:fs";
import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { sharedFile } from "../../testing/workspace.js";
import { blind, blindEvaluate, evaluate, finalize, tweakKey } from "./poprf.js";
import { isElement, reduce } from "./ristretto.js";

const bytes = (text) => Buffer.from(text, "hex");
const list = (text) => text.split(",").map(bytes);
const hex = (values) => values.map((value) => Buffer.from(value).toString("hex")).join();
const vectors = sharedFile("vectors/rfc9497-poprf-ristretto255.json");

test.skipIf(!vectors)("passes the vectors of RFC 9497", () => {
  const suite = JSON.parse(readFileSync(vectors, "utf8"));
  expect(suite.vectors.length).toBeGreaterThan(0);
  const keys = ristretto255_oprf
    .poprf(new Uint8Array())
    .deriveKeyPair(bytes(suite.seed), bytes(suite.keyInfo));
  expect(hex([keys.secretKey, keys.publicKey])).toBe(`${suite.skSm},${suite.pkSm}`);
  for (const vector of suite.vectors) {
    const blinds = list(vector.Blind);
    const blindings = list(vector.Input).map((input, i) => ({
      input,
      blind: blinds[i],
      blinded: blind(input, blinds[i]),
    }));
    const blinded = blindings.map((each) => each.blinded);
    const evaluation = blindEvaluate(
      tweakKey(keys.secretKey, bytes(vector.Info)),
      blinded,
      bytes(vector.Proof.r),
    );
    expect(hex(blinded)).toBe(vector.BlindedElement);
    expect(hex(evaluation.evaluated)).toBe(vector.EvaluationElement);
    expect(hex([evaluation.proof])).toBe(vector.Proof.proof);
    expect(hex(finalize(keys.publicKey, bytes(vector.Info), blindings, evaluation))).toBe(vector.Output);
    const key = tweakKey(keys.secretKey, bytes(vector.Info));
    expect(hex(blindings.map(({ input }) => evaluate(key, bytes(vector.Info), input)))).toBe(vector.Output);
  }
});

const fixed = (length) => fc.uint8Array({ minLength: length, maxLength: length });
const scalar = fixed(64).map((value) => reduce(value.with(0, value[0] | 1)));

function exchange(seed, info, items, nonce) {
  const noble = ristretto255_oprf.poprf(info);
  const keys = noble.deriveKeyPair(seed, new Uint8Array());
  const blindings = items.map(([input, by]) => ({ input, blind: by, blinded: blind(input, by) }));
  const blinded = blindings.map((each) => each.blinded);
  return {
    noble,
    keys,
    blindings,
    blinded,
    evaluation: blindEvaluate(tweakKey(keys.secretKey, info), blinded, nonce),
  };
}

const exchanges = [
  fixed(32),
  fc.uint8Array(),
  fc.array(fc.tuple(fc.uint8Array(), scalar), { minLength: 1, maxLength: 4 }),
  scalar,
];

test("agrees with @noble/curves, as client and as server", () => {
  fc.assert(
    fc.property(...exchanges, (seed, info, items, nonce) => {
      const { noble, keys, blindings, blinded, evaluation } = exchange(seed, info, items, nonce);
      const expected = hex(items.map(([input]) => noble.evaluate(keys.secretKey, input)));
      expect(
        hex(finalize(keys.publicKey, info, blindings, noble.blindEvaluateBatch(keys.secretKey, blinded))),
      ).toBe(expected);
      const { tweakedKey } = noble.blind(items[0][0], keys.publicKey);
      const answered = blindings.map((each, i) => ({ ...each, evaluated: evaluation.evaluated[i] }));
      expect(hex(noble.finalizeBatch(answered, new Uint8Array(evaluation.proof), tweakedKey))).toBe(expected);
    }),
    { numRuns: 15 },
  );
});

test("refuses another key, other info, another element and any changed proof", () => {
  fc.assert(
    fc.property(...exchanges, fc.nat(511), (seed, info, items, nonce, bit) => {
      const { noble, keys, blindings, evaluation } = exchange(seed, info, items, nonce);
      const other = noble.deriveKeyPair(seed, Uint8Array.of(1)).publicKey;
      const flipped = Uint8Array.from(evaluation.proof, (byte, i) =>
        i === bit >> 3 ? byte ^ (1 << (bit % 8)) : byte,
      );
      expect(finalize(other, info, blindings, evaluation)).toBeUndefined();
      expect(finalize(keys.publicKey, Uint8Array.of(...info, 0), blindings, evaluation)).toBeUndefined();
      for (const change of [
        { proof: flipped },
        { proof: new Uint8Array(64) },
        { evaluated: evaluation.evaluated.with(-1, other) },
      ]) {
        expect(finalize(keys.publicKey, info, blindings, { ...evaluation, ...change })).toBeUndefined();
      }
    }),
    { numRuns: 25 },
  );
});

test("an element has one encoding, and is never the identity", () => {
  const point = Buffer.from(blind(Buffer.from("a"), reduce(Buffer.alloc(64, 1))));
  const topBitSet = Buffer.from(point).fill(point[31] | 0x80, 31);
  const others = [
    topBitSet,
    point.subarray(1),
    Buffer.alloc(32),
    Buffer.alloc(32, 0xff),
    Buffer.concat([Buffer.of(1)], 32),
  ];
  expect([point, ...others].map(isElement)).toEqual([true, false, false, false, false, false]);
});
