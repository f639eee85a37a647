import fc from "fast-check";
import { onTestFinished } from "vitest";

/** FUZZ_RUNS sets the cases for every property, for a long run. */
export function fuzz(quick = 300): { numRuns: number } {
  return { numRuns: Number(process.env.FUZZ_RUNS ?? quick) };
}

/** Text made of the given fragments, which reaches a parser's corners far sooner than random bytes do. */
export function soup(fragments: readonly string[], maxLength = 30): fc.Arbitrary<string> {
  return fc.array(fc.constantFrom(...fragments), { maxLength, size: "max" }).map((parts) => parts.join(""));
}

/** `text` with up to three pieces cut out, put in or replaced. */
export function mutated(text: string): fc.Arbitrary<string> {
  const insert = fc.oneof(soup([...'"\\,:.{}[]-+=_ \n019aAeZ\0é'], 2), fc.string({ maxLength: 2 }));
  const edit = fc.tuple(fc.noBias(fc.nat(text.length)), fc.nat(3), insert);
  return fc
    .array(edit, { minLength: 1, maxLength: 3 })
    .map((edits) =>
      edits.reduce((now, [at, cut, more]) => now.slice(0, at) + more + now.slice(at + cut), text),
    );
}

/** `object` with one member removed, or given any other value. */
export function withOtherMember(object: object): fc.Arbitrary<object> {
  const value = fc.oneof(fc.constant(undefined), fc.integer(), fc.jsonValue({ maxDepth: 2 }));
  return fc
    .tuple(fc.constantFrom(...Object.keys(object)), value)
    .map(([name, other]) => ({ ...object, [name]: other }));
}

/** The sizes of successive reads, to be repeated as needed. */
export const readSizes: fc.Arbitrary<number[]> = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

/** Takes over every source of chance that can change the course of the run. */
export function seedChance(seed: number) {
  let state = seed;
  function random() {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return state / 2 ** 32;
  }
  const original = Math.random;
  Math.random = random;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.set(bytes.map(() => random() * 256));
    return array;
  };
  onTestFinished(() => {
    Math.random = original;
    delete crypto.getRandomValues;
  });
  return { chance: (p) => random() < p, below: (n) => Math.floor(random() * n) };
}
