import { statSync } from "node:fs";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { rotateKeys } from "../key-holder/key-store.js";
import { serve } from "../testing/loopback.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

/** The ristretto255 generator. */
const POINT = "4vKuCmq8TnGohKlhxQBRX1jjC2qlgt2NtqZZReCNLXY";
const label = (epoch) => `1.star.f129.2.none.${epoch}.web`;
const KEYGEN = "star keygen -q --threshold 2 --collection web";
const json = (space, name) => JSON.parse(space.read(name));
const files = (space) => space.list().map((name) => [name, space.read(name)]);
const seedsIn = (space) => Object.values(json(space, "star.key").seeds);
const kept = (space, seeds) => seedsIn(space).filter((seed) => seeds.includes(seed));

/** Stops the clock of every later command in the middle of that day. */
function setDay(space, day) {
  const now = (day + 0.5) * 86_400_000;
  space.env.NODE_OPTIONS = `--import=data:text/javascript,Date.now=()=>${now}`;
  vi.spyOn(Date, "now").mockReturnValue(now);
  onTestFinished(() => vi.restoreAllMocks());
}
const RETURN = "star rotate --to now --force";

test("keygen makes its folder and a private key, and replaces nothing without --force", async () => {
  const space = new QuickWorkspace();
  expect(await space.ok("umask 0; STAR_DIR=a/b star keygen")).toBe("");
  expect(space.list("a/b")).toEqual(["star.json", "star.key"]);
  expect(statSync(space.path("a/b/star.key")).mode & 0o777).toBe(0o600);
  const key = space.read("a/b/star.key");
  expect(await space.fails("star keygen --dir a/b")).toContain("--force");
  expect(await space.fails("cp a/b/star.json .; star keygen")).toContain("star.json already exists");
  expect(space.read("a/b/star.key")).toBe(key);
  await space.ok("star keygen --dir a/b --force");
  expect(json(space, "a/b/star.key").seeds[0]).not.toBe(JSON.parse(key).seeds[0]);
});

test("test keys and their rotations repeat, and only they take a seed", async () => {
  const space = new QuickWorkspace();
  await space.ok("for d in a b; do star keygen --dir $d --seed s; star rotate --dir $d; done; star keygen");
  expect(space.read("a/star.key")).toBe(space.read("b/star.key"));
  expect(json(space, "a/star.json")).toMatchObject({ collection: "test", test: true, epoch: 1 });
  for (const command of ["eval", "encode", "blind --state s"])
    expect(await space.fails(`star ${command} --seed s`, 2)).toContain("only with test keys");
});

test("status tells the round, with one fingerprint for any spelling of star.json", async () => {
  const space = new QuickWorkspace();
  const status = JSON.parse(await space.ok(`${KEYGEN} --epoch 7; star status`));
  expect(status).toMatchObject({
    round: label(7),
    threshold: 2,
    epochs: [7, 8, 9, 10, 11, 12, 13],
    secretKey: true,
  });
  const respelled = JSON.stringify({ comment: "x", ...json(space, "star.json") });
  space.write("client/star.json", Buffer.from(`\uFEFF${respelled}`, "utf16le"));
  expect(JSON.parse(await space.ok("star status --dir client"))).toEqual({ ...status, secretKey: false });
  expect(await space.ok("star rotate; star status")).not.toContain(status.fingerprint);
  expect(await space.fails("star status --dir nowhere")).toContain("nowhere/star.json does not exist");
});

test("rotate moves forward only, keeps published keys, and applies parameters to the new epoch", async () => {
  const space = new QuickWorkspace();
  await space.ok(KEYGEN);
  const { seeds } = json(space, "star.key");
  expect(await space.ok("star rotate --threshold 5; star rotate --to 3")).toBe('{"epoch":1}\n{"epoch":3}\n');
  expect(Object.keys(json(space, "star.key").seeds).join("")).toBe("3456789");
  expect(json(space, "star.key").seeds[6]).toBe(seeds[6]);
  expect(json(space, "star.json")).toMatchObject({ epoch: 3, threshold: 5 });

  const before = files(space);
  expect(await space.run("star rotate --to 3 --threshold 9")).toMatchObject({
    stdout: '{"epoch":3}\n',
    stderr: expect.stringContaining("the parameters stay"),
  });
  expect(await space.fails("star rotate --to 2")).toContain("cannot go back");
  expect(await space.fails("star rotate --to 10")).toContain("--force");
  expect(await space.fails("star rotate --to now")).toContain("--period");
  expect(files(space)).toEqual(before);
});

test("with a period, now is Unix time divided by it", async () => {
  const space = new QuickWorkspace();
  setDay(space, 20_000);
  expect(await space.ok("star keygen --period 6h --epoch 0; star rotate --to now")).toBe('{"epoch":80002}\n');
});

test("a clock ten years ahead gets a warning, and every error after it names the way back", async () => {
  const space = new QuickWorkspace();
  setDay(space, 20_000);
  await space.ok(`${KEYGEN} --period 1d; mkdir old ahead; cp star.json old`);
  const first = seedsIn(space);
  setDay(space, 23_650);
  expect((await space.run("star rotate -q --to now; cp star.json ahead")).stderr).toMatch(
    /^star: warning: .*clock.* jump 3,650 epochs.*--to now --force.*a mailbox reopens no epoch/,
  );
  const ahead = seedsIn(space);

  setDay(space, 20_000);
  const encode = (flags) => `echo 1 | star encode --eval-command "star eval --quota 1 --identity a" ${flags}`;
  await space.ok(encode(""));
  for (const script of [
    "star rotate --to now",
    "star rotate --to 20000 --force",
    encode("--dir old"),
    encode("--dir ahead --epoch now"),
  ])
    expect(await space.fails(script)).toContain(RETURN);
  expect(await space.ok("star eval", toLines([{ round: label(20_000), blinded: [POINT] }]))).toContain(
    RETURN,
  );

  expect(await space.run(`${RETURN} -q`)).toMatchObject({
    stdout: '{"epoch":20000}\n',
    stderr: expect.stringContaining("went back from epoch 23650 to 20000"),
  });
  expect(kept(space, [...first, ...ahead])).toEqual([]);
  expect(space.list("star.quota")).toEqual([]);
  expect(await space.ok(encode("--epoch now"))).toContain(label(20_000));
  for (const dir of ["old", "ahead"])
    expect(await space.fails(encode(`--dir ${dir}`).replace("identity a", "identity b"))).toContain(
      "fresh star.json",
    );

  const returned = space.read("star.key");
  expect((await space.run(`${RETURN} -q`)).stderr).toBe("");
  expect([space.read("star.key"), space.list("star.quota")]).toEqual([returned, ["20000"]]);
});

test("a rotation warns if it gets ahead of the clock, and the way back keeps no seed", async () => {
  const space = new QuickWorkspace();
  setDay(space, 20_000);
  await space.ok(`${KEYGEN} --period 1d --epoch 19993`);
  for (const flags of ["--to 19993", "", "--to now"])
    expect(await space.run(`star rotate -q ${flags}`)).toMatchObject({ status: 0, stderr: "" });
  for (const flags of ["", "--to 20003"]) {
    expect((await space.run(`star rotate -q ${flags}`)).stderr).toMatch(/warning: .* is ahead of .*--force/);
    const seeds = seedsIn(space);
    expect(await space.ok(RETURN)).toBe('{"epoch":20000}\n');
    expect(kept(space, seeds)).toEqual([]);
  }
});

test.each([
  ["", "", 1],
  ["", "--to 0", 0],
  ["--seed s", "", 1],
  ["--period 1d", "", 20_000],
  ["--period 1d --epoch 19998", "", 20_000],
  ["--period 1d --epoch 20002", "", 20_002],
])("after keygen %s, rotate --rekey %s replaces every seed and nothing else", async (made, flags, epoch) => {
  const space = new QuickWorkspace();
  setDay(space, 20_000);
  await space.ok(`${KEYGEN} --layers 3 --aux-bytes 8 ${made}`);
  const before = json(space, "star.key");
  const { stdout, stderr } = await space.run(`star rotate -q --rekey ${flags}; star eval -q`);
  expect(stdout).toBe(`{"epoch":${epoch}}\n`);
  expect(stderr).toMatch(epoch === before.epoch ? /will not pool/ : /^$/);
  expect(json(space, "star.key")).toEqual({ ...before, epoch, seeds: expect.anything() });
  expect(seedsIn(space)).toHaveLength(7);
  expect(kept(space, Object.values(before.seeds))).toEqual([]);
});

test("--rekey is not lost on a half-done rotation, and a running server follows it", async () => {
  const space = new QuickWorkspace();
  await space.ok(`${KEYGEN}; mkdir old; cp star.json first; star rotate; cp star.json old`);
  const { url } = await serve(space, "randomness -q --quota 2");
  const encode = `echo 1 | star encode --server ${url}`;
  await space.ok(encode);
  expect(await space.ok("cp first star.json; star rotate --rekey")).toBe('{"epoch":1}\n');
  expect(await space.fails(`${encode} --dir old`)).toContain("fetch a fresh star.json");
  await space.ok(encode);
  expect(await space.fails(encode)).toContain("rate-limited");
});

test("keygen --force warns of each setting that it changes, even if one file is damaged", async () => {
  const space = new QuickWorkspace();
  const full = `${KEYGEN} --force --period 1h --epoch 5 --layers 3`;
  expect(await space.run(`${full}; ${full}`)).toMatchObject({ status: 0, stderr: "" });
  for (const damaged of ["star.key", "star.json"]) {
    const { stderr } = await space.run(`${full} 2> /dev/null; echo { > ${damaged}; star keygen -q --force`);
    expect(stderr).toMatch(
      /changed collection from web to \w{8}, threshold from 2 to 1000, epoch from 5 to 0, layers from 3 to none, period from 3600s to none; star rotate --rekey/,
    );
  }
  await space.ok("echo { | tee star.key star.json; star keygen --force");
});

test("a client with other lengths in its star.json makes no report, and is told to fetch it", async () => {
  const space = new QuickWorkspace();
  await space.ok(`${KEYGEN}; mkdir old; cp star.json old`);
  const encode = (epoch) => `echo 1 | star encode --dir old --epoch ${epoch} --eval-command "star eval"`;
  await space.ok(`star rotate --aux-bytes 64 --pad-bytes 64; star rotate --to 1 --aux-bytes 0; ${encode(1)}`);
  await space.ok("echo 1 | star blind --dir old --epoch 2 --state state > requests");

  await space.ok("star rotate --aux-bytes 0");
  for (const script of [encode(2), "star eval requests | star encode --state state"])
    expect(await space.fails(`${script} >> reports`)).toContain("fetch a fresh star.json");
  for (const [flags, epoch] of [
    ["--aux-bytes 64", 3],
    ["--pad-bytes 32 --to 5", 5],
  ]) {
    await space.ok(`cp star.json old; star rotate ${flags}`);
    expect(await space.fails(`${encode(epoch)} >> reports`)).toContain("fetch a fresh star.json");
  }
  expect(space.read("reports")).toBe("");
  await space.ok(`cp star.json old; ${encode(5)}`);
});

test("test keys keep their seeds when a length changes, and repeat after --rekey", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --seed s; star rotate --pad-bytes 32; star keygen --dir a --seed s --epoch 1");
  expect(json(space, "star.key").seeds).toEqual(json(space, "a/star.key").seeds);
  await space.ok("star rotate --rekey; star rotate --dir a --rekey");
  expect(json(space, "star.key").seeds).toEqual(json(space, "a/star.key").seeds);
});

test("STARLite with layers warns that attributes are guessed one at a time", async () => {
  const space = new QuickWorkspace();
  const advice = async (script) => (await space.run(script, '["a","b"]\n')).stderr;
  expect(await advice("star encode --lite")).not.toContain("layers");
  for (const script of ["star encode --lite --layers 2", `${KEYGEN} --layers 2; star encode --lite`])
    expect(await advice(script)).toMatch(/warning: layers .* one attribute at a time/);
});

test("rounds give the same counts at any epoch, and the last epoch stays whole", async () => {
  const space = new QuickWorkspace();
  const epochs = [127, 128, 255, 256, 65_536, 2 ** 32 - 1];
  space.write("m", toLines(["a", "a", "b", "a"]));
  await space.ok(KEYGEN);
  for (const epoch of epochs) await space.ok(`star rotate --to ${epoch} --force; star encode m >> reports`);
  const rows = await parseLines(await space.ok("star aggregate --no-aux reports"));
  expect(rows.sort((a, b) => a.epoch - b.epoch)).toEqual(
    epochs.map((epoch) => ({ measurement: "a", count: 3, epoch, round: label(epoch) })),
  );
  const before = files(space);
  expect(await space.fails("star rotate")).toContain("is the last one");
  expect(files(space)).toEqual(before);
});

test("a running eval answers each line at once, and for the current epoch alone", async () => {
  const space = new QuickWorkspace();
  await space.ok(KEYGEN);
  const child = space.start("exec star eval");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function ask(epoch) {
    child.stdin.write(toLines([{ round: label(epoch), blinded: [POINT] }]));
    const { error, round } = JSON.parse((await lines.next()).value);
    return error ?? round;
  }
  for (let epoch = 0; epoch < 20; epoch++) {
    expect([await ask(epoch), await ask(epoch + 1)]).toEqual([label(epoch), "epoch-not-open"]);
    for (let earlier = 0; earlier < epoch; earlier++) expect(await ask(earlier)).toBe("epoch-closed");
    await rotateKeys(space.dir, { changes: {} });
  }
});

test("a bad request gets an error line with its id, and the next one is answered", async () => {
  const space = new QuickWorkspace();
  const good = { round: label(0), blinded: [POINT], id: "x" };
  const bad = [
    [{ round: undefined }, "bad-request"],
    [{ blinded: [] }, "bad-request"],
    [{ blinded: Array(1025).fill(POINT) }, "bad-request"],
    [{ blinded: ["A".repeat(43)] }, "bad-request"],
    [{ blinded: [POINT, `AQ${"A".repeat(41)}`] }, "bad-request"],
    [{ blinded: [`${POINT}=`] }, "bad-request"],
    [{ blinded: [7] }, "bad-request"],
    [{ round: label(0).replace("web", "app") }, "wrong-round"],
    [{ round: label(0).replace(".2.", ".1.") }, "wrong-round"],
    [{ round: label(0).replace("star", "lite") }, "wrong-round"],
  ];
  const input = `${toLines(bad.flatMap(([change]) => [{ ...good, ...change }, good]))}oops\n`;
  const { status, stdout } = await space.run(`${KEYGEN}; star eval --strict`, input);
  expect(status).toBe(3);
  expect(
    (await parseLines(stdout)).map(({ error, evaluated, id }) => [error ?? evaluated.length, id]),
  ).toEqual([
    ...bad.flatMap(([, code]) => [
      [code, "x"],
      [1, "x"],
    ]),
    ["bad-request", undefined],
  ]);
  await space.ok("star eval", input);
});

test("while the two files disagree eval refuses, and a plain rotate only repairs", async () => {
  const space = new QuickWorkspace();
  await space.ok(`${KEYGEN}; cp star.json old; star rotate; cp old star.json`);
  expect(await space.fails("star eval")).toContain("star rotate --to 1");
  expect(await space.fails("star encode", 1, "1\n")).toContain("star rotate --to 1");
  expect(await space.run("star rotate")).toMatchObject({
    stdout: '{"epoch":1}\n',
    stderr: expect.stringContaining("half-done"),
  });
  expect(await space.ok("cp old star.json; star rotate --to 2; star eval")).toBe('{"epoch":2}\n');
});

test("a damaged key file is named, never shown", async () => {
  const space = new QuickWorkspace();
  await space.ok(KEYGEN);
  const { seeds } = json(space, "star.key");
  space.write("star.key", space.read("star.key").replace(`"${seeds[0]}"`, seeds[0]));
  for (const command of ["eval", "rotate"]) {
    const stderr = await space.fails(`star ${command}`);
    expect(stderr).toContain("star.key cannot be used");
    expect(stderr).not.toContain(seeds[0].slice(0, 5));
  }
});
