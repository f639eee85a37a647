// The store from both ends, in this process: what a gateway takes, and what `collect` makes of it.

import { once } from "node:events";
import { appendFileSync, chmodSync, existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { plainReport } from "../formats/reports/sealed-lines.js";
import { StoreFolder } from "../formats/store/store.js";
import { openReportStore } from "../oblivious/gateway/report-store.js";
import { liteRandomness, makeReport } from "../protocol/client.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { formatParameters } from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import { Workspace } from "../testing/workspace.js";
import { collect } from "./collect.js";

const WEB = { ...DEFAULTS, collection: "web", threshold: 2, period: 86_400 };

/** Any r will do, since only the randomness server could tell. */
function report(value, changes, mode = "star") {
  const parameters = { ...WEB, ...changes };
  const setup = { parameters, round: roundOf(parameters, mode) };
  const measurement = { parts: [JSON.stringify(value)] };
  return plainReport(Buffer.from(makeReport(setup, measurement, liteRandomness(setup, measurement))));
}

function deployment() {
  const space = new Workspace();
  const store = space.path("store");
  let published = WEB;
  function publish(epoch, changes = {}, file = "star.json") {
    published = { ...WEB, epoch, ...changes, publicKeys: { [epoch]: "A".repeat(43) } };
    space.write(file, formatParameters(published));
  }
  async function gateway(file = "star.json") {
    const errors = [];
    const sink = await openReportStore({
      store,
      accept: [file instanceof URL ? file : space.path(file)],
      late: 2,
      onError: (error) => errors.push(error),
    });
    onTestFinished(sink.close);
    return { ...sink, errors };
  }
  async function run(options = {}) {
    const steps = [];
    const all = {
      store,
      results: space.path("results"),
      late: 2,
      jobs: 1,
      aux: false,
      onWait() {},
      ...options,
    };
    for await (const { did, epoch, error } of collect(published, all))
      steps.push(`${did} ${epoch ?? ""}${error ? ` ${error.code}` : ""}`);
    return steps;
  }
  const counts = (epoch) =>
    [...space.read(`results/web/${epoch}.ndjson`).matchAll(/"(\w+)","count":(\d+)/g)].map(
      ([, value, count]) => `${value} ${count}`,
    );
  const summary = (epoch) => JSON.parse(space.read(`results/web/${epoch}.summary.json`));
  const files = (epoch) => new StoreFolder(store, "web", epoch).reportFiles();
  publish(0);
  return { space, publish, gateway, run, counts, summary, files };
}

test("a gateway takes only the parameters that each epoch had, and only for a while", async () => {
  const { publish, gateway } = deployment();
  const first = await gateway();
  publish(1, { threshold: 3 });
  await first.reload();
  publish(2, { threshold: 3, auxBytes: 8 });
  // This one has never seen the earlier epochs itself.
  const second = await gateway();
  const outcomes = (cases) => Promise.all(cases.map((each) => second.take(report("v", ...each))));
  expect(
    await outcomes([[{ epoch: 0 }], [{ epoch: 1, threshold: 3 }], [{ epoch: 2, threshold: 3, auxBytes: 8 }]]),
  ).toEqual(Array(3).fill("stored"));
  expect(await second.take(report("v".repeat(100), { epoch: 0 }))).toBe("stored");
  const others = [
    { threshold: 3 },
    { threshold: 1 },
    { field: "f255" },
    { harden: "pbkdf2:1" },
    { auxBytes: 0 },
    { padBytes: 80 },
  ];
  expect(await outcomes(others.map((each) => [each]))).toEqual(others.map(() => "other-parameters"));
  expect(await outcomes([[{ collection: "app" }], [{}, "lite"], [{ epoch: 3 }]])).toEqual([
    "other-collection",
    "other-mode",
    "too-early",
  ]);
  publish(3);
  await second.reload();
  expect(await outcomes([[{ epoch: 0 }], [{ epoch: 1, threshold: 3 }]])).toEqual(["too-late", "stored"]);
});

test("an epoch that nobody saw open has the parameters of a neighbour", async () => {
  const { publish, gateway } = deployment();
  await (await gateway()).close();
  publish(2, { threshold: 3 });
  const { take } = await gateway();
  const outcomes = await Promise.all(
    [1, 2, 3].map((threshold) => take(report("v", { epoch: 1, threshold }))),
  );
  expect(outcomes).toEqual(["other-parameters", "stored", "stored"]);
});

test("such an epoch's rows are held to the higher threshold", async () => {
  const { publish, gateway, run, counts } = deployment();
  await (await gateway()).close();
  publish(2, { threshold: 3 });
  const { take } = await gateway();
  for (const [value, threshold] of Object.entries({ forged: 2, real: 3 }))
    for (let sent = 0; sent < threshold; sent++) await take(report(value, { epoch: 1, threshold }));
  publish(9, { threshold: 3 });
  expect([await run(), counts(1)]).toEqual([["aggregated 1"], ["real 3"]]);
});

test("an epoch's parameters can change only until it has a report", async () => {
  const { publish, gateway, run, counts } = deployment();
  const { take, reload } = await gateway();
  publish(0, { threshold: 3 });
  await reload();
  for (const _ of [1, 2, 3]) expect(await take(report("a", { threshold: 3 }))).toBe("stored");
  publish(0);
  await reload();
  expect(await take(report("b"))).toBe("other-parameters");
  publish(9);
  expect([await run({ purge: true }), counts(0)]).toEqual([["aggregated 0", "purged 0"], ["a 3"]]);
});

test("a gateway keeps its last star.json while the file is damaged, and says so", async () => {
  const { space, gateway } = deployment();
  const sink = await gateway();
  space.write("star.json", "{");
  await sink.reload();
  expect(await sink.take(report("v"))).toBe("stored");
  expect(sink.errors[0]).toMatchObject({ code: "BAD_FILE" });
});

test("a gateway says so when its star.json turns to another collection", async () => {
  const { publish, gateway } = deployment();
  const sink = await gateway();
  publish(0, { collection: "app" });
  await sink.reload();
  expect(sink.errors).toMatchObject([{ message: expect.stringContaining("reports of web are refused") }]);
});

test("no report waits for a star.json that failed last time", async () => {
  const { space, gateway } = deployment();
  let answer = (response) => response.end(space.read("star.json"));
  const server = createServer((_, response) => answer(response)).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const sink = await gateway(new URL(`http://127.0.0.1:${server.address().port}/star.json`));
  answer = (response) => response.writeHead(503).end();
  await sink.reload();
  answer = () => {};
  void sink.reload();
  const outcomes = [await sink.take(report("v", { epoch: 1 })), await sink.take(report("v"))];
  // Had it waited, the timeout would be a second error.
  expect([outcomes, sink.errors.length]).toEqual([["too-early", "stored"], 1]);
});

test("an epoch gets one result, from all its files, once it is final", async () => {
  const { space, publish, gateway, run, counts, summary, files } = deployment();
  const [one, two] = [await gateway(), await gateway()];
  for (const value of ["a", "a", "b"]) await one.take(report(value));
  expect(await run()).toEqual([]);
  publish(1);
  expect([await run({ purge: true }), existsSync(space.path("results"))]).toEqual([["withheld 0"], false]);

  await two.take(report("b"));
  // What a gateway is in the middle of writing is nobody's report yet.
  appendFileSync(files(0)[0], '{"round":"1.st');
  publish(3);
  expect([await run(), counts(0), files(0).length]).toEqual([["aggregated 0"], ["a 2", "b 2"], 2]);
  expect(summary(0)).toMatchObject({
    collection: "web",
    final: true,
    lines: 4,
    rounds: [
      {
        reports: 4,
        revealed: 4,
        hidden: 0,
        start: expect.stringMatching(/^1970-01-01T00/),
        end: expect.stringMatching(/^1970-01-02T00/),
      },
    ],
  });

  expect([await run({ purge: true, aux: true }), await run({ purge: true })]).toEqual([["purged 0"], []]);
  expect([counts(0), space.list("store/web/0")]).toEqual([
    ["a 2", "b 2"],
    ["final", "purged", "star.json"],
  ]);
});

test("a gateway with a stale star.json acknowledges nothing that a final result lacks", async () => {
  const { space, publish, gateway, run, counts, files } = deployment();
  publish(1, {}, "stale.json");
  const stale = await gateway("stale.json");
  await stale.take(report("a"));
  publish(9);
  const outcomes = [];
  const sending = (async () => {
    while (outcomes.at(-1) !== "too-late") outcomes.push(await stale.take(report("a")));
  })();
  await vi.waitUntil(() => outcomes.length > 3, 60_000);
  await Promise.all([run({ purge: true }), sending]);
  // The one that was refused after it was written may count too.
  expect([`a ${outcomes.length}`, `a ${outcomes.length + 1}`]).toContain(counts(0)[0]);
  expect(files(0)).toEqual([]);

  // An epoch without reports was never made final, so these still count.
  for (const _ of [1, 2]) expect(await stale.take(report("b", { epoch: 1 }))).toBe("stored");
  expect([await run({ purge: true }), counts(1)]).toEqual([["aggregated 1", "purged 1"], ["b 2"]]);
  expect(space.list("store/web/1")).toEqual(["final", "purged", "star.json"]);
});

test("a report that is written just as its epoch is purged is refused, and does not stay", async () => {
  const { space, gateway, files } = deployment();
  const { take } = await gateway();
  const { is } = StoreFolder.prototype;
  const spy = vi.spyOn(StoreFolder.prototype, "is").mockImplementation(function (mark) {
    if (files(0).length > 0) for (const each of ["final", "purged"]) space.write(`store/web/0/${each}`, "");
    return is.call(this, mark);
  });
  onTestFinished(() => spy.mockRestore());
  expect([await take(report("a")), files(0)]).toEqual(["too-late", []]);
});

test("what is left of a purged epoch is never published, and one bad epoch holds up no other", async () => {
  const { space, publish, gateway, run } = deployment();
  publish(2);
  const { take } = await gateway();
  for (const epoch of [0, 1, 2]) await take(report("a", { epoch }));
  for (const mark of ["final", "purged"]) space.write(`store/web/0/${mark}`, "");
  space.write("results/web/1.summary.json", '{"version":9}');
  publish(5);
  expect(await run()).toEqual(["purged 0", "failed 1 UNKNOWN_VERSION", "aggregated 2"]);
  expect(existsSync(space.path("results/web/0.ndjson"))).toBe(false);
});

test("reports are not purged while their rows are missing", async () => {
  const { space, publish, gateway, run, counts } = deployment();
  const { take } = await gateway();
  for (const _ of [1, 2]) await take(report("a"));
  publish(9);
  await run();
  rmSync(space.path("results/web/0.ndjson"));
  expect([await run({ purge: true }), counts(0)]).toEqual([["aggregated 0", "purged 0"], ["a 2"]]);
});

test("rows that are not their summary's are made again before a purge", async () => {
  const { space, publish, gateway, run, counts } = deployment();
  const { take } = await gateway();
  for (const _ of [1, 2]) await take(report("a"));
  publish(9);
  await run();
  space.write("results/web/0.ndjson", "");
  expect([await run({ purge: true }), counts(0)]).toEqual([["aggregated 0", "purged 0"], ["a 2"]]);
});

test("a stored interim result stays as it is until the final one replaces it", async () => {
  const { space, publish, run, counts, summary } = deployment();
  const twice = (value) => `${report(value).text}\n${report(value).text}\n`;
  space.write("earlier/web/0/1.ndjson", twice("a"));
  space.write("store/web/0/1.ndjson", space.read("earlier/web/0/1.ndjson") + twice("b"));
  publish(9);
  await run({ store: space.path("earlier") });
  space.write("results/web/0.summary.json", JSON.stringify({ ...summary(0), final: false }));
  publish(1);
  expect([await run(), counts(0)]).toEqual([["withheld 0"], ["a 2"]]);
  publish(9);
  expect([await run(), counts(0), summary(0).final]).toEqual([["aggregated 0"], ["a 2", "b 2"], true]);
});

test("a store is private, and one that every user could read becomes so", async () => {
  const { space, gateway, files } = deployment();
  const modeOf = (path) => statSync(path).mode & 0o777;
  await (await gateway()).take(report("a"));
  expect(["store", "store/web", "store/web/0"].map((name) => modeOf(space.path(name)))).toEqual([
    0o700, 0o700, 0o700,
  ]);
  expect(files(0).map(modeOf)).toEqual([0o600]);
  for (const [before, after] of [
    [0o755, 0o700],
    [0o750, 0o750],
  ]) {
    chmodSync(space.path("store/web"), before);
    await gateway();
    expect(modeOf(space.path("store/web"))).toBe(after);
  }
});

test("a final result from another store is no reason to purge", async () => {
  const { space, publish, run, counts, files } = deployment();
  const twice = (value) => `${report(value).text}\n${report(value).text}\n`;
  space.write("other/web/0/1.ndjson", twice("a"));
  space.write("store/web/0/1.ndjson", twice("b"));
  publish(9);
  await run({ store: space.path("other") });
  for (const _ of [1, 2]) expect(await run({ purge: true })).toEqual(["failed 0 BAD_FILE"]);
  expect([counts(0), files(0).length]).toEqual([["a 2"], 1]);
  rmSync(space.path("results"), { recursive: true });
  expect([await run({ purge: true }), counts(0)]).toEqual([["aggregated 0", "purged 0"], ["b 2"]]);
});

test("the latest final epoch is told of if it has no reports, and the one before had some", async () => {
  const { publish, gateway, run } = deployment();
  await (await gateway()).take(report("a"));
  publish(3);
  expect(await run({ purge: true })).toEqual(["aggregated 0", "purged 0"]);
  publish(4);
  expect(await run()).toEqual(["silent 1"]);
  publish(5);
  expect(await run()).toEqual([]);
});

test("a private epoch with nothing but what could be dummies is told of too", async () => {
  const { publish, gateway, run } = deployment();
  publish(0, PRIVATE);
  const { take } = await gateway();
  for (const _ of [1, 2]) await take(report("a", PRIVATE));
  publish(1, PRIVATE);
  await (await gateway()).take(report("b", { ...PRIVATE, epoch: 1 }));
  publish(4);
  expect(await run()).toEqual(["aggregated 0", "aggregated 1", "silent 1"]);
});

test("of two runs at once, one does the work", async () => {
  const { space, publish, gateway, run, counts } = deployment();
  const { take } = await gateway();
  for (const _ of [1, 2]) await take(report("a"));
  publish(9);
  const steps = (await Promise.all([run({ purge: true }), run({ purge: true })])).flat();
  expect(steps.filter((step) => !step.startsWith("nothing"))).toEqual(["aggregated 0", "purged 0"]);
  expect([counts(0), readdirSync(space.path("results/web"))]).toEqual([
    ["a 2"],
    ["0.ndjson", "0.summary.json"],
  ]);
});

const PRIVATE = {
  auxBytes: 0,
  privacy: { epsilon: 1, delta: 0.1, rate: 0.1, dummySizes: 1, dummyWeight: 1 },
};

test("a private epoch takes one length, and is published once, when it is final", async () => {
  const { space, publish, gateway, run, counts } = deployment();
  publish(0, PRIVATE);
  const { take } = await gateway();
  for (const _ of [1, 2]) await take(report("a", PRIVATE));
  const longer = report("a", { ...PRIVATE, padBytes: 128 });
  expect(await take(longer)).toBe("other-parameters");
  expect(plainReport(Buffer.from(longer.text.replace('.128"', '.64"')))).toMatchObject({
    kind: "bad-ciphertext",
  });
  publish(1);
  expect([await run({ purge: true }), existsSync(space.path("results"))]).toEqual([["withheld 0"], false]);
  publish(3);
  expect([await run(), counts(0)]).toEqual([["aggregated 0"], ["a 2"]]);
  rmSync(space.path("results"), { recursive: true });
  expect([await run({ aux: true, late: 9 }), await run({ purge: true })]).toEqual([[], ["purged 0"]]);
  expect(existsSync(space.path("results"))).toBe(false);
});

test("reports alone show an epoch to be private, and the run after a kill writes the same rows", async () => {
  const { space, publish, run, counts } = deployment();
  const line = () => `${report("a", PRIVATE).text}\n`;
  space.write("store/web/0/1.ndjson", line() + line());
  publish(1);
  expect(await run()).toEqual(["withheld 0"]);
  publish(3);
  await run();
  // As if killed just after the rows, with a refused report on its way to the disk.
  for (const path of ["results/web/0.summary.json", "store/web/0/published"]) rmSync(space.path(path));
  appendFileSync(space.path("store/web/0/1.ndjson"), line());
  expect([await run(), counts(0)]).toEqual([["aggregated 0"], ["a 2"]]);
  expect(space.list("store/web/0")).toContain("published");
});

test("the sizes in counted.json hold", async () => {
  const { space, publish, run, counts } = deployment();
  const lines = [1, 2, 3].map(() => `${report("a", PRIVATE).text}\n`);
  space.write("store/web/0/1.ndjson", lines.join(""));
  space.write("store/web/0/final", "");
  space.write(
    "store/web/0/counted.json",
    JSON.stringify({ version: 1, sizes: { "1.ndjson": 2 * lines[0].length } }),
  );
  publish(3);
  expect([await run(), counts(0)]).toEqual([["aggregated 0"], ["a 2"]]);
});
