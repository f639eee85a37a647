import { createHmac } from "node:crypto";
import { expect, test } from "vitest";
import { keyPair } from "../key-holder/keys.js";
import { parseLines, QuickWorkspace, toLines, Workspace } from "../testing/workspace.js";

/** Test keys, and a maker of requests for a given number of elements. */
async function setUp(
  space: Workspace = new QuickWorkspace(),
): Promise<{ space: Workspace; asking(elements: number): Record<string, unknown> }> {
  const request = JSON.parse(await space.ok("star keygen --seed s; echo 1 | star blind --state state"));
  return { space, asking: (elements) => ({ ...request, blinded: Array(elements).fill(request.blinded[0]) }) };
}

async function outcomes(space: Workspace, flags: string, requests: readonly unknown[]): Promise<string[]> {
  const responses = await parseLines(await space.ok(`star eval ${flags}`, toLines(requests)));
  return responses.map(({ error }) => error ?? "ok");
}

test("the quota holds across runs, in order, and a refusal costs nothing", async () => {
  const { space, asking } = await setUp();
  const alice = "--quota 303 --identity alice -j 2";
  const requests = [
    { ...asking(1), blinded: ["AAAA"] },
    { ...asking(1), round: "1.star.f129.9.none.0.other" },
  ];
  expect(await outcomes(space, alice, [...requests, asking(300), asking(4), asking(2)])).toEqual([
    "bad-request",
    "wrong-round",
    "ok",
    "rate-limited",
    "ok",
  ]);
  expect(await outcomes(space, alice, [asking(1), asking(1)])).toEqual(["ok", "rate-limited"]);
  expect(await outcomes(space, "--quota 1 --identity bob", [asking(1)])).toEqual(["ok"]);
  for (const flags of ["", "--quota none"])
    expect(await outcomes(space, flags, [asking(1024)])).toEqual(["ok"]);
  expect(await space.fails("star eval --quota 1", 2)).toContain("go together");
});

test("concurrent processes share one quota exactly", async () => {
  const { space, asking } = await setUp(new Workspace());
  const run = (): Promise<string[]> => outcomes(space, "--quota 50 --identity a", Array(30).fill(asking(1)));
  const all = (await Promise.all([run(), run(), run(), run()])).flat();
  expect(all.filter((outcome) => outcome === "ok")).toHaveLength(50);
  expect(all.filter((outcome) => outcome === "rate-limited")).toHaveLength(70);
});

test("an answer is charged before it is seen, so a kill gives nothing back", async () => {
  const { space, asking } = await setUp();
  const child = space.start("exec star eval --quota 2 --identity a");
  child.stdin.write(toLines([asking(2)]));
  await new Promise((resolve) =>
    child.stdout.once("data", () => child.kill("SIGKILL")).once("close", resolve),
  );
  expect(await outcomes(space, "--quota 2 --identity a", [asking(1)])).toEqual(["rate-limited"]);
});

test("counts are versioned and name nobody, and new keys or a new epoch remove them", async () => {
  const { space, asking } = await setUp();
  const flags = "--quota 1 --identity ../../alice";
  const before = space.list();
  await outcomes(space, flags, [asking(1)]);
  expect(space.list()).toEqual([...before, "star.quota"].sort());
  const file = `star.quota/0/${space.list("star.quota/0")}`;
  expect(file + space.read(file)).toMatch(/^star.quota\/0\/counts\{"version":2,"levels":1\}\n/);
  expect(space.read(file)).not.toContain("alice");

  space.write(file, "{");
  expect(await space.fails(`star eval ${flags}`, 1, toLines([asking(1)]))).toContain(
    `${file} cannot be used`,
  );
  await space.ok("star keygen --seed s --force");
  expect(space.list("star.quota")).toEqual([]);
  expect(await outcomes(space, flags, [asking(1)])).toEqual(["ok"]);

  await space.ok("star rotate --to 0");
  expect(space.list("star.quota")).toEqual(["0"]);
  await space.ok("star rotate");
  expect(space.list("star.quota")).toEqual([]);
  await space.ok(`echo 1 | star encode --eval-command "star eval ${flags}"`);
});

test("counts in version 1 files hold", async () => {
  const { space, asking } = await setUp();
  const { secretKey } = keyPair(JSON.parse(space.read("star.key")).seeds[0]);
  const pseudonym = createHmac("sha256", secretKey)
    .update("star quota 1\0name\0a")
    .digest("hex")
    .slice(0, 32);
  space.write(`star.quota/0/${pseudonym.slice(0, 2)}.json`, `{"version":1,"counts":{"${pseudonym}":3}}\n`);
  const requests = [asking(3), asking(1), asking(1), asking(1)];
  expect(await outcomes(space, "--quota 5 --identity a", requests)).toEqual([
    "rate-limited",
    "ok",
    "ok",
    "rate-limited",
  ]);
});
