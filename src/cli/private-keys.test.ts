import { expect, test } from "vitest";
import { parametersToCover } from "../formats/reports/dummies.js";
import { readPublished } from "../formats/store/key-folder.js";
import { generateKeys, queueChanges, readKeys, rotateKeys } from "../key-holder/key-store.js";
import { fingerprint } from "../protocol/fingerprint.js";
import { parseParameters } from "../protocol/public-parameters.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const KEYGEN = "star keygen -q --collection web --threshold 20 --epsilon 1 --delta 1e-8";
const ASKED = { epsilon: 1, delta: 1e-8 };
const AT_20 = { ...ASKED, rate: 0.249, dummySizes: 19, dummyWeight: 1.6 };
const AT_50 = { ...ASKED, rate: 0.497, dummySizes: 49, dummyWeight: 5.8 };
const HALF_AT_50 = { epsilon: 0.5, delta: 1e-8, rate: 0.326, dummySizes: 49, dummyWeight: 10.8 };

async function folder(settings = {}) {
  const space = new QuickWorkspace();
  await generateKeys(space.dir, { collection: "web", threshold: 20, ...settings }, false);
  const rotate = async (changes = {}, more = {}) => (await rotateKeys(space.dir, { changes, ...more })).keys;
  return { space, rotate };
}

test("keygen derives the rest, resumes by value, and warns when --force changes or ends privacy", async () => {
  const space = new QuickWorkspace();
  expect(JSON.parse(await space.ok(`${KEYGEN}; star status`))).toMatchObject({
    round: "3.star.f129.20.none.0.web.249.64",
    version: 3,
    auxBytes: 0,
    privacy: AT_20,
  });
  const key = space.read("star.key");
  expect(await space.fails(`rm star.json; ${KEYGEN} --delta 1e-7`)).toContain("already exists");
  await space.ok(KEYGEN);
  expect(space.read("star.key")).toBe(key);
  expect(
    (await space.run(`${KEYGEN} --force; ${KEYGEN} --force --delta 1e-7; star keygen -q --force`)).stderr,
  ).toMatch(
    /^[^\n]*changed privacy from epsilon 1 and delta 1e-8 at rate 0.249 to epsilon 1 and delta 1e-7.*\n.*higher delta.*\n.*privacy from .* to none.*\n.*another collection.*\n$/,
  );
});

test.each([
  [{ auxBytes: 8 }, "no aux, which would tell"],
  [{ layers: 2 }, "no layers, since"],
  [{ padBytes: 1 }, "one length"],
  [{ threshold: 1 }, "not even one report"],
  [{ privacy: { epsilon: 1 } }, "both --epsilon and --delta"],
])("%j is refused with its reason at the time of asking", async (more, reason) => {
  const changes = { privacy: ASKED, ...more };
  const { space, rotate } = await folder();
  const key = space.read("star.key");
  for (const ask of [
    () => generateKeys(space.dir, changes, true),
    () => rotate(changes),
    () => rotate(changes, { to: 0 }),
    () => queueChanges(space.dir, changes),
  ])
    await expect(ask()).rejects.toMatchObject({ code: "USAGE", message: expect.stringContaining(reason) });
  expect(space.read("star.key")).toBe(key);
});

test("each rotation derives anew from the threshold, ε and δ, queued or not", async () => {
  const { space, rotate } = await folder({ layers: 2 });
  await expect(rotate({ privacy: ASKED })).rejects.toThrow("no layers");
  await queueChanges(space.dir, { privacy: ASKED, layers: undefined });
  expect(JSON.parse(space.read("star.key"))).toMatchObject({ version: 2, queued: { privacy: ASKED } });
  expect(readKeys(space.dir)).toMatchObject({ layers: 2, auxBytes: 64 });
  expect(await rotate()).toMatchObject({ privacy: AT_20, auxBytes: 0 });
  await expect(queueChanges(space.dir, { auxBytes: 8 })).rejects.toThrow("no aux");
  await queueChanges(space.dir, { threshold: 50 });
  expect((await rotate()).privacy).toEqual(AT_50);
  expect((await rotateKeys(space.dir, { changes: { privacy: ASKED } })).unapplied).toBe(false);
  await queueChanges(space.dir, { privacy: { epsilon: 0.5, delta: 1e-3 } });
  expect((await rotate({ privacy: { delta: 1e-8 } })).privacy).toEqual(HALF_AT_50);
  await queueChanges(space.dir, { privacy: undefined, auxBytes: 8 });
  await rotate();
  expect(JSON.parse(space.read("star.json"))).toMatchObject({ version: 1, auxBytes: 8 });
});

test("a client with an older star.json cannot send unsampled, or at the old rate", async () => {
  const { space } = await folder({ auxBytes: 0 });
  for (const [index, flags] of ["--epsilon 1 --delta 1e-8", "--epsilon 0.5"].entries()) {
    await space.ok(`mkdir -p old; cp star.json old; star rotate ${flags}`);
    const encode = `seq 50 | star encode --dir old --epoch ${index + 1} --eval-command "star eval" >> reports`;
    expect(await space.fails(encode)).toContain("wrong-round");
  }
  expect(space.read("reports")).toBe("");
});

test("the fingerprint covers privacy, and the closed epochs even once privacy has ended", async () => {
  const { space, rotate } = await folder({ privacy: ASKED });
  const published = readPublished(space.dir);
  for (const [name, value] of Object.entries(AT_20))
    expect(fingerprint({ ...published, privacy: { ...AT_20, [name]: 2 * value } })).not.toBe(
      fingerprint(published),
    );
  await rotate({ privacy: undefined });
  const { closed, ...rest } = readPublished(space.dir);
  expect(fingerprint({ ...rest, closed })).not.toBe(fingerprint(rest));
  for (const bad of [
    {},
    [{ first: 1, last: 0 }],
    [{ ...closed[0], parameters: { ...closed[0].parameters, threshold: 19 } }],
  ])
    expect(() => parseParameters(JSON.stringify({ version: 1, ...rest, closed: bad }))).toThrow('"closed"');
});

test("dummies take the parameters that their epoch had, or are refused", async () => {
  const { space, rotate } = await folder();
  const cover = (epoch) => parametersToCover(readPublished(space.dir), epoch);
  expect(() => cover()).toThrow("no private round");
  await rotate({ privacy: ASKED });
  expect(() => cover()).toThrow("no private epoch as closed");
  await rotate();
  await rotate({ threshold: 50, padBytes: 32 });
  expect(cover()).toMatchObject([{ epoch: 2, threshold: 20, padBytes: 64, privacy: AT_20 }]);
  await rotate({ privacy: undefined }, { to: 6 });
  expect(cover()).toMatchObject([{ epoch: 3, threshold: 50, padBytes: 32, privacy: AT_50 }]);
  expect(() => cover(6)).toThrow("does not show epoch 6 as closed");
  await rotate();
  expect(() => cover()).toThrow("epoch 6 was not private");
  for (const epoch of [0, 5]) expect(() => cover(epoch)).toThrow(`no private parameters for epoch ${epoch}`);
  expect(cover(1)).toMatchObject([{ epoch: 1, privacy: AT_20 }]);
  for (let to = 9; to < 27; to += 2) await rotate({}, { to });
  expect(space.read("star.json")).not.toContain("closed");
});

test("an epoch that was opened twice gets dummies for both of its rounds", async () => {
  const { space, rotate } = await folder({ privacy: ASKED, period: 2 ** 32 - 1 });
  await rotate();
  await rotate({ threshold: 50 }, { to: "now", force: true });
  await rotate();
  expect(parametersToCover(readPublished(space.dir), 0)).toMatchObject([
    { privacy: AT_20 },
    { privacy: AT_50 },
  ]);
});

test("star dummies needs only star.json, prints shuffled lookalikes that never open, and tells no number", async () => {
  const { space } = await folder({ threshold: 50, privacy: { epsilon: 0.2, delta: 1e-8 } });
  await space.ok("seq 300 | star encode > real");
  expect(await space.fails("star dummies --epoch 0")).toContain("does not show epoch 0 as closed");
  await space.ok("star rotate --no-privacy; rm star.key");
  const { stdout, stderr } = await space.run("star dummies | tee dummies");
  const [real] = space.read("real").split("\n");
  const { round } = JSON.parse(real);
  expect(stderr).toBe(`star: wrote the dummies for round ${round}; keep their number secret\n`);

  const shape = (line) =>
    line.replace(/("(?:tag|share|ciphertext)":")([\w-]+)/g, (_, name, bytes) => name + bytes.length);
  expect(new Set(stdout.trimEnd().split("\n").map(shape))).toEqual(new Set([shape(real)]));
  const tags = (await parseLines(stdout)).map(({ tag }) => tag);
  expect(tags.filter((tag, i) => tag !== tags[i - 1]).length).toBeGreaterThan(new Set(tags).size);
  expect(await space.ok("star aggregate dummies --summary summary")).toBe("");
  expect(JSON.parse(space.read("summary"))).toMatchObject({
    hidden: tags.length,
    duplicates: 0,
    rejected: 0,
  });

  const [other] = await parseLines(await space.ok("star dummies --lite"));
  expect(other.round).toBe(round.replace("star", "lite"));
  expect(tags).not.toContain(other.tag);
  expect(await space.fails("star dummies --seed s", 2)).toContain("unknown option");
});
