import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { base64Lines, flatMessage, nestedMessage } from "../../testing/brave.js";
import { fuzz } from "../../testing/fuzz.js";
import { aggregated, range } from "../../testing/rounds.js";
import { damaged, hex, toHex } from "../../testing/wire.js";
import { sharedFile } from "../../testing/workspace.js";
import { payloadKey, unmask } from "./brave.js";
import { Strobe } from "./strobe.js";

const FLAT = { inputFormat: "sta-rs", staEpoch: Buffer.from("e") };
const NESTED = { inputFormat: "constellation" };

async function run(messages, options) {
  const text = typeof messages[0] === "string" ? messages.join("\n") : base64Lines(messages);
  const { rows, ...outcome } = await aggregated(text, { memory: 1 << 22, ...options });
  return {
    ...outcome,
    rows: rows
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line)),
  };
}
const counts = ({ rows }) =>
  rows.map(({ measurement, count }) => `${[measurement].flat().join("/")} ${count}`).sort();

const path = sharedFile("vectors/brave.json");

describe.skipIf(!path)("the crates' known answers", () => {
  const vectors = path ? JSON.parse(readFileSync(path, "utf8")) : { sets: [], damaged: { cases: [] } };
  const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();
  /** The crates count a message only where it stops. */
  const stops = ({ rows }) =>
    sorted(rows.filter(({ rest }) => rest > 0).map(({ measurement, rest }) => [measurement, rest]));
  const paths = (rows) => sorted(rows.map(({ path, count }) => [path, count]));

  test("the primitives", () => {
    const { encrypt, prfAfterInit, payloadKey: keys } = vectors.primitives;
    for (const { label, key, ciphertext, plaintext } of encrypt)
      expect(toHex(Strobe.start(label).key(hex(key)).decrypt(hex(ciphertext)))).toBe(plaintext);
    expect(toHex(Strobe.start(prfAfterInit.label).prf(prfAfterInit.output.length / 2))).toBe(
      prfAfterInit.output,
    );
    for (const each of keys) expect(toHex(payloadKey(hex(each.M), hex(each.epoch)))).toBe(each.payloadKey);
  });

  test.each(vectors.sets)("$name", async ({ kind, messages, epochHex, rows, hidden, errors, trace = [] }) => {
    for (const { threshold, C, D, J, K, M } of trace) {
      const claim = Buffer.from(hex(`00000000${C}${D}${J}`));
      claim.writeUInt32LE(threshold);
      expect(toHex(unmask(claim, hex(K)))).toBe(M);
    }
    const outcome = await run(messages, kind === "flat" ? { ...FLAT, staEpoch: hex(epochHex) } : NESTED);
    expect(outcome.summary).toMatchObject({ lines: messages.length, hidden, rejected: errors });
    if (kind === "nested") return expect(stops(outcome)).toEqual(paths(rows));
    const auxHex = (aux) => toHex(aux.base64 ? Buffer.from(aux.base64, "base64") : Buffer.from(aux));
    expect(
      sorted(outcome.rows.map(({ measurement, count, aux }) => [measurement, count, aux.map(auxHex).sort()])),
    ).toEqual(sorted(rows.map(({ measurement, count, auxHex }) => [measurement, count, auxHex])));
  });

  test("the old spelling of a high epoch", async () => {
    const { messages, rowsWithTwoByteEpoch } = vectors.oldHighEpoch;
    expect(stops(await run(messages, NESTED))).toEqual(paths(rowsWithTwoByteEpoch));
  });

  test.each(vectors.damaged.cases)("$name", async ({ first, thenBase, suggestedFullCount }) => {
    const { rows } = await run([first, ...thenBase.map((index) => vectors.damaged.base[index])], NESTED);
    expect(rows.find(({ measurement }) => measurement.length === 2)?.count ?? 0).toBe(suggestedFullCount);
    expect(rows.map(({ measurement }) => measurement[0])).toEqual(rows.map(() => "os|linux"));
  });
});

const flat = (count, from = 0, changes = {}) =>
  range(count, from).map((x) => flatMessage("v", { x, threshold: 5, ...changes }));

test("what is not UTF-8 is base64, and absent aux is not empty aux", async () => {
  const value = Uint8Array.of(0xff, 0);
  const { rows } = await run(
    [undefined, "", 'a\0"\n', value].map((aux, x) => flatMessage(value, { x, threshold: 4 }, aux)),
    FLAT,
  );
  expect(rows).toEqual([
    { measurement: { base64: "/wA=" }, count: 4, aux: ["", 'a\0"\n', { base64: "/wA=" }] },
  ]);
});

test("bad shares are corrected, and their payloads are as good as any", async () => {
  expect(counts(await run([...flat(20, 50, { wrongY: true }), ...flat(30)], FLAT))).toEqual(["v 50"]);
  expect((await run([...flat(5, 50, { wrongY: true }), ...flat(5)], FLAT)).summary).toMatchObject({
    unrecoverable: 10,
  });
});

test("sharings of other secrets under the same tag change no honest count, however often they are replayed", async () => {
  const impostors = range(2000, 100).map((x) => flatMessage("v", { x, threshold: 1, impostor: `${x}` }));
  const replayed = Array(50).fill(impostors[0]);
  const outcome = await run([...impostors, ...replayed, ...flat(8)], FLAT);
  expect([counts(outcome), outcome.summary.rejected]).toEqual([["v 8"], 2050]);
});

test("--threshold is a floor for counts and a ceiling for the work, in every layer", async () => {
  const low = flatMessage("low", { x: 0, threshold: 1 });
  const outcome = await run([low, ...flat(5), ...flat(1, 9, { threshold: 6 })], { ...FLAT, threshold: 5 });
  expect(outcome.summary).toMatchObject({ revealed: 5, hidden: 1, reasons: { "higher-threshold": 1 } });
  const nested = range(4).map((x) =>
    nestedMessage(["a", "b"], { x, threshold: 2 }, { inner: { x, threshold: 3 } }),
  );
  await expect(run(nested, NESTED)).rejects.toThrow("several thresholds (2, 3)");
  expect(counts(await run(nested, { ...NESTED, lowestThreshold: 2, threshold: 3 }))).toEqual([
    "a 4",
    "a/b 4",
  ]);
  expect(counts(await run(nested, { ...NESTED, threshold: 2 }))).toEqual(["a 4"]);
});

test("nested messages of any depth, framing and epoch give the count of each prefix, spilled or not", async () => {
  const message = fc.record({
    attributes: fc.array(fc.constantFrom("a", "a", "é|b"), { minLength: 1, maxLength: 4 }),
    postcard: fc.boolean(),
    epoch: fc.constantFrom(7, 7, 200),
  });
  const holds = async (inputs, memory) => {
    const expected = new Map();
    for (const { attributes, epoch } of inputs) {
      for (const depth of attributes.keys()) {
        const key = `${epoch} ${attributes.slice(0, depth + 1).join("/")}`;
        expected.set(key, (expected.get(key) ?? 0) + 1);
      }
    }
    const messages = inputs.map(({ attributes, ...how }, x) =>
      nestedMessage(attributes, { x, threshold: 3 }, how),
    );
    const outcome = await run([...messages, ...messages.slice(0, 3)], { ...NESTED, memory });
    const open = [...expected].filter(([, count]) => count >= 3);
    expect(counts(outcome)).toEqual(open.map(([key, count]) => `${key.split(" ")[1]} ${count}`).sort());
    expect(outcome.rows.reduce((sum, { rest }) => sum + rest, 0)).toBe(outcome.summary.revealed);
  };
  await fc.assert(
    fc.asyncProperty(fc.array(message, { minLength: 8, maxLength: 30 }), fc.constantFrom(0, 1 << 22), holds),
    { numRuns: 20 },
  );
});

describe.each([
  ["flat", FLAT, (x) => flatMessage("v", { x, threshold: 3 }, "aux"), ["v"]],
  ["bincode", NESTED, (x) => nestedMessage(["a", "b"], { x, threshold: 3 }, { data: "d" }), ["a", "a/b"]],
  [
    "postcard",
    NESTED,
    (x) => nestedMessage(["a", "b"], { x, threshold: 3 }, { postcard: true }),
    ["a", "a/b"],
  ],
])("a damaged %s message", (_name, options, make, values) => {
  const honest = range(4).map(make);
  test("is accounted for, and adds at most one to an honest count", async () => {
    const noise = fc.uint8Array({ minLength: 1, maxLength: 400, size: "max" });
    const holds = async (bytes) => {
      const outcome = await run([bytes, ...honest], { ...options, threshold: 3 });
      expect(outcome.summary.lines).toBe(bytes.length > 0 ? 5 : 4);
      expect(counts(outcome).map((row) => row.replace(/ [45]$/, ""))).toEqual(values);
    };
    await fc.assert(
      fc.asyncProperty(fc.oneof({ weight: 9, arbitrary: damaged(make(9)) }, noise), holds),
      fuzz(150),
    );
  });
});

describe.each([false, true])("a group of just its threshold, in postcard: %s", (postcard) => {
  const honest = range(3).map((x) => nestedMessage(["a", "b", "c"], { x, threshold: 3 }, { postcard }));
  const flipped = (bytes, at, bit) => bytes.map((byte, i) => (i === at ? byte ^ bit : byte));

  test("keeps its counts beside a copy with a flipped bit anywhere", async () => {
    // x is what tells messages apart, so a copy with another is a new message.
    const xStart = honest[2].indexOf(Buffer.of(3, 0, 0, 0, 48, 0, 0, 0)) + 8;
    for (let at = 0; at < honest[2].length; at += 3) {
      if (at >= xStart && at < xStart + 17) continue;
      const outcome = await run([...honest, flipped(honest[2], at, 1 << (at % 8))], {
        ...NESTED,
        threshold: 3,
      });
      expect([at, counts(outcome)]).toEqual([at, ["a 3", "a/b 3", "a/b/c 3"]]);
    }
  });
});

test("a message whose check value is damaged still gives its share", async () => {
  const messages = flat(5);
  messages[0][messages[0].length - 37] ^= 1;
  expect(counts(await run(messages, FLAT))).toEqual(["v 5"]);
});

test("an inner layer with a lower threshold does not open inside a value that stays hidden", async () => {
  const message = (x) => nestedMessage(["a", "b"], { x, threshold: 3 }, { inner: { x, threshold: 1 } });
  const renamed = message(9);
  // The first byte of the attribute, behind the epoch, a length of 8 bytes and one of 4.
  renamed[13] ^= 2;
  const options = { ...NESTED, lowestThreshold: 1, threshold: 3 };
  expect(counts(await run([...range(3).map(message), renamed], options))).toEqual(["a 3", "a/b 3"]);
});
