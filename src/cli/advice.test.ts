import { expect, test } from "vitest";
import { readPublished } from "../formats/store/key-folder.js";
import { generateKeys, rotateKeys } from "../key-holder/key-store.js";
import { QuickWorkspace, toLines } from "../testing/workspace.js";

const PRIVATE = { privacy: { epsilon: 1, delta: 1e-8 } };
const CONFIG = "star client config --server https://keys.example --mailbox";

async function folder(settings = {}) {
  const space = new QuickWorkspace();
  await generateKeys(space.dir, { collection: "web", threshold: 20, ...settings }, false);
  async function said(script, input) {
    const { status, stderr } = await space.run(script, input);
    expect(status, stderr).toBe(0);
    return stderr;
  }
  function edit(file, change) {
    const members = JSON.parse(space.read(file));
    change(members);
    space.write(file, JSON.stringify(members));
  }
  return { space, said, edit };
}

const refusal = (why) => new RegExp(`warning: clients .* of web will stop with POLICY, since .* ${why};`);

test.each([
  ["--threshold 50", "has a higher rate", PRIVATE],
  ["--no-privacy", "is not private", PRIVATE],
  ["--threshold 10", "has a lower threshold", {}],
  ["--layers 2", "has other layers", {}],
])("rotate %s warns that clients refuse it, when queued and when applied", async (flags, why, settings) => {
  const { said } = await folder(settings);
  expect(await said(`star rotate -q --queue ${flags}`)).toMatch(refusal(why));
  expect(await said("star rotate -q")).toMatch(refusal(why));
  expect(await said("star rotate -q")).toBe("");
});

test("a change that clients accept gets no warning, and other lengths stop only those without questions", async () => {
  const { said } = await folder();
  expect(await said("star rotate -q --threshold 50 --field f255")).toBe("");
  expect(await said("star rotate --epsilon 1 --delta 1e-8")).toContain(
    "whose config has no questions will stop",
  );
  expect(await said("star rotate -q --queue --epsilon 0.5; star rotate -q")).toBe("");
  expect(await said("star rotate -q --epsilon 2")).toMatch(refusal("has a higher epsilon"));
});

test("keygen --force warns of keys that clients refuse", async () => {
  const { said } = await folder();
  const keygen = "star keygen -q --force --threshold 20";
  expect(await said(`${keygen} --collection web`)).toBe("");
  expect(await said(`${keygen} --collection web --seed s`)).toMatch(refusal("has test keys"));
  expect(await said(keygen)).toMatch(refusal("is for another collection"));
});

test("an edited star.json makes status and dummies warn, and client config refuse", async () => {
  const { space, said, edit } = await folder(PRIVATE);
  expect(await said(`star ohttp keygen -q; star rotate -q; star status; ${CONFIG}; star dummies -q`)).toBe(
    "",
  );
  edit("star.json", ({ privacy, closed }) => {
    privacy.rate = 0.99;
    closed[0].parameters.privacy.dummyWeight = 0.1;
  });
  const shortfall = "star.json has the rate 0.99, but epsilon 1 and delta 1e-8 allow at most 0.249";
  expect(await said("star status -q")).toContain(`warning: ${shortfall}`);
  expect(await said("star dummies -q")).toContain("warning: epoch 0 in star.json has too few dummies");
  expect(await space.fails(`${CONFIG} -o config.json`)).toContain(`error: ${shortfall}`);
  expect(space.list()).not.toContain("config.json");
});

test("a rate that was edited in star.key ends with its epoch", async () => {
  const { space, edit } = await folder(PRIVATE);
  for (const file of ["star.key", "star.json"])
    edit(file, ({ privacy }) => Object.assign(privacy, { rate: 0.99 }));
  await rotateKeys(space.dir, { changes: {} });
  expect(readPublished(space.dir).privacy.rate).toBe(0.249);
});

test("weak values get a warning wherever they are chosen or shown", async () => {
  const { said } = await folder();
  const weak = "--epsilon 8 --delta 0.1";
  for (const script of [
    `star keygen --dir other ${weak}`,
    `seq 9 | star plan ${weak}`,
    `star rotate --queue ${weak}`,
    "star rotate",
    "star status",
    `star ohttp keygen; ${CONFIG}`,
  ])
    expect(await said(script), script).toMatch(
      /warning: epsilon 8 is weak: .* 2,981 times.*\n.*warning: delta 0.1 is weak: one client in 10 /,
    );
  expect(await said("star rotate -q")).toBe("");
  expect(await said("star rotate --epsilon 3 --delta 1e-5")).not.toContain("weak");
});

test("ohttp relay warns of mixed key ids and lengths, even far apart, and passes every line on", async () => {
  const { space, said } = await folder();
  const line = (keyId, length) => ({ sealed: Buffer.alloc(length, keyId).toString("base64url") });
  space.write("clients", toLines(Array(1000).fill(line(7, 636))));
  const relay = (other) => said("star ohttp relay -q -j 2 clients - -o mixed", toLines([other]));
  expect(await relay(line(7, 636))).toBe("");
  expect(await relay(line(8, 636))).toMatch(/^star: warning: the reports are sealed to 2 key ids.*\n$/);
  expect(await relay(line(7, 1148))).toMatch(/^star: warning: the sealed reports have 2 lengths.*\n$/);
  expect(space.read("mixed").trimEnd().split("\n")).toHaveLength(1001);
});

test("each command that uses keys from a seed warns of them once", async () => {
  const work = new QuickWorkspace();
  const warnings = async (script: string): Promise<number> =>
    (await work.run(script, "1")).stderr.split("keys made from a seed").length - 1;
  expect(await warnings("star keygen --seed s")).toBe(1);
  expect(await warnings("star encode")).toBe(1);
  expect(await warnings("star blind --state state -o requests")).toBe(1);
  expect(await warnings("star eval --quiet requests | star encode --state state")).toBe(1);
  expect(await warnings("star keygen --dir real; star encode --dir real")).toBe(0);
});
