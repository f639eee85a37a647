import { Field as PrimeField } from "@noble/curves/abstract/modular.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { FIELDS, isBelowModulus } from "../../protocol/fields.js";
import { decode, interpolate, interpolateWithEach, interpolateWithoutEach, makeShares } from "./kernel.js";

describe.each([
  { field: FIELDS.f129, p: 2n ** 128n + 12451n, chunkBits: 128n },
  { field: FIELDS.f255, p: 2n ** 255n - 19n, chunkBits: 255n },
])("$field.name against BigInt", ({ field, p, chunkBits }) => {
  const F = PrimeField(p);
  const horner = (coefficients, x) => coefficients.reduceRight((sum, a) => (sum * x + a) % p, 0n);
  const lagrange = (points) =>
    points.reduce((sum, [x, y]) => {
      const others = points.map(([other]) => other).filter((other) => other !== x);
      const product = (of) => others.reduce((all, other) => F.mul(all, of(other)), 1n);
      return F.add(
        sum,
        F.div(
          y * product((other) => other),
          product((other) => F.sub(other, x)),
        ),
      );
    }, 0n);
  const pack = (values, size) => Buffer.concat(values.map((value) => numberToBytesLE(value, size)));
  const shares = (points) =>
    pack(
      points.map(([x, y]) => x | (y << 96n)),
      field.shareBytes,
    );

  const upTo = (min, max) =>
    fc.oneof(
      fc.bigInt({ min, max }),
      fc.constantFrom(min, min + 1n, max, max - 1n, 2n ** 26n - 1n, 2n ** 78n),
    );
  const element = upTo(0n, p - 1n);
  const x = upTo(1n, 2n ** 96n - 1n);
  const size = fc.oneof(fc.integer({ min: 1, max: 20 }), fc.constantFrom(62, 63, 64, 65, 126, 127, 128, 129));
  const list = (of, length) => fc.array(of, { minLength: length, maxLength: length });
  const xs = (length) => fc.uniqueArray(x, { minLength: length, maxLength: length });
  const points = size
    .chain((n) => fc.tuple(xs(n), list(element, n)))
    .map(([at, ys]) => at.map((value, i) => [value, ys[i]]));

  test("evaluates", () => {
    const chunk = fc.oneof(
      upTo(0n, 2n ** BigInt(8 * field.chunkBytes) - 1n),
      fc.constant(p % 2n ** chunkBits),
    );
    fc.assert(
      fc.property(
        size.chain((n) => list(chunk, n)),
        xs(3),
        (chunks, at) => {
          const made = makeShares(field, pack(chunks, field.chunkBytes), pack(at, 12));
          const coefficients = chunks.map((value) => value % 2n ** chunkBits);
          expect(made).toEqual(shares(at.map((value) => [value, horner(coefficients, value)])));
        },
      ),
    );
  });

  test("holds the largest coefficients at the largest threshold", () => {
    const share = makeShares(field, Buffer.alloc(100_000 * field.chunkBytes, 0xff), Buffer.alloc(12, 0xff));
    expect(bytesToNumberLE(share.subarray(12))).toBe(
      horner(Array(100_000).fill(2n ** chunkBits - 1n), 2n ** 96n - 1n),
    );
  });

  test("interpolates", () => {
    fc.assert(
      fc.property(points, (all) => {
        expect(bytesToNumberLE(interpolate(field, shares(all)))).toBe(lagrange(all));
      }),
      { numRuns: 60 },
    );
  });

  test("interpolates on both sides of each change in the size of its factors", () => {
    const small = Array.from({ length: 160 }, (_, i) => i + 1);
    for (const count of [...small, 512, 513, 517, 518, 1152, 1153, 1197, 1198]) {
      const coefficients = Array.from({ length: count }, (_, i) => F.pow(3n, BigInt(200 + i)) % 2n ** 128n);
      const at = coefficients.map((value) => value % 2n ** 96n);
      const made = makeShares(field, pack(coefficients, field.chunkBytes), pack(at, 12));
      expect(bytesToNumberLE(interpolate(field, made)), `${count} shares`).toBe(coefficients[0]);
    }
  });

  test("leaves each share out, and takes each extra in", () => {
    fc.assert(
      fc.property(points, fc.nat(), element, (all, pick, otherY) => {
        const index = pick % all.length;
        const rest = all.toSpliced(index, 1);
        expect(bytesToNumberLE(interpolateWithoutEach(field, shares(all))[index])).toBe(lagrange(rest));
        const extras = [all[index], [all[index][0], otherY]];
        expect(interpolateWithEach(field, shares(rest), shares(extras)).map(bytesToNumberLE)).toEqual(
          extras.map((extra) => lagrange([...rest, extra])),
        );
      }),
      { numRuns: 30 },
    );
  });

  test("corrects up to half the surplus, wherever the errors are", () => {
    const cases = fc.tuple(size, fc.nat(80), fc.nat(3)).chain(([threshold, bad, spare]) => {
      const count = threshold + 2 * bad + spare;
      const indexes = fc.shuffledSubarray([...Array(count).keys()], { minLength: bad, maxLength: bad });
      return fc.tuple(list(element, threshold), xs(count), indexes, list(element, count));
    });
    fc.assert(
      fc.property(cases, ([coefficients, at, bad, noise]) => {
        const all = at.map((value, i) => [value, bad.includes(i) ? noise[i] : horner(coefficients, value)]);
        expect(bytesToNumberLE(decode(field, shares(all), coefficients.length))).toBe(coefficients[0]);
      }),
    );
  });

  test("knows what is below p", () => {
    const below = (value) => isBelowModulus(field, numberToBytesLE(value, field.elementBytes));
    expect([0n, p - 256n, p - 1n, p, p + 1n, p + 256n].map(below)).toEqual([
      true,
      true,
      true,
      false,
      false,
      false,
    ]);
  });
});
