import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { mock, serve } from "../testing/loopback.js";
import { QuickWorkspace } from "../testing/workspace.js";

const COLLECT = "collect --store store --accept star.json --results results --late 1 --purge";

test("submit says why a gateway refuses each report", async () => {
  const space = new QuickWorkspace();
  const encode = "echo 1 | star encode";
  await space.ok(`star ohttp keygen; star keygen --dir app; star keygen --threshold 2 --collection web
    ${encode} > late & ${encode} --dir app > app.r; wait $!; star rotate; ${encode} > good & ${encode} --lite > lite; wait $!
    sed s/f129.2/f129.1/ good > weak; star rotate`);
  const gateway = await serve(space, "gateway --store store --accept star.json --late 1");
  const stderr = await space.fails(
    `star submit --relay ${gateway.url} --allow-open-epoch late app.r lite weak good`,
  );
  expect(
    Array.from(
      stderr.matchAll(/not delivered: (\S+) line 1: .*\((.*)\)/g),
      ([, file, cause]) => `${file} ${cause}`,
    ),
  ).toEqual(["late too-late", "app.r other-collection", "lite other-mode", "weak other-parameters"]);
  expect(await space.ok("cat store/*/*/*.ndjson")).toBe(space.read("good"));
});

test.each([
  ["serve gateway", 2, "either --output, or --store"],
  ["serve gateway -o r --store s", 2, "either --output, or --store"],
  ["collect --store s --results r --accept none.json", 1, "none.json does not exist"],
  ["collect --store s --results r --accept ftp://me:secret@x.invalid/", 2, "not an http or https URL"],
])("star %s exits %i", async (command, status, why) => {
  expect(await new QuickWorkspace().fails(`star ${command}`, status)).toContain(why);
});

test("collect and a gateway warn of a collection whose reports wait, and which --accept leaves out", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --collection web; star ohttp keygen");
  for (const path of ["app/3/a.ndjson", "ended/3/a.ndjson", "ended/3/final", "unused/3/star.json"])
    space.write(`store/${path}`, "");
  const { status, stderr } = await space.run(`star ${COLLECT} --quiet`);
  expect([status, stderr]).toEqual([
    0,
    expect.stringMatching(/^star: warning: store holds reports of app, .*\n$/),
  ]);
  const gateway = await serve(space, "gateway --quiet --store store --accept star.json");
  await gateway.stop();
  expect(gateway.printed()).toMatch(/warning: store holds recent reports of app/);
});

test("every command reads a star.json that comes compressed, within its size limit", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --collection web; star ohttp keygen");
  const text = space.read("star.json");
  const bodies = {
    gzip: gzipSync(text),
    br: brotliCompressSync(text),
    deflate: Buffer.from(text),
    "x-gzip": gzipSync(text.padEnd(1 << 20)),
  };
  const url = await mock((_, response, { url }) =>
    response.writeHead(200, { "content-encoding": url.slice(1) }).end(bodies[url.slice(1)]),
  );
  const collect = `star collect --store store --results results --accept ${url}`;
  await space.ok(`${collect}/br`);
  expect(space.read("store/web/0/star.json")).toBe(text);
  await serve(space, `gateway --store store --accept ${url}/gzip`);
  expect(await space.fails(`${collect}/deflate`)).toContain("not compressed as its Content-Encoding says");
  expect(await space.fails(`${collect}/x-gzip`)).toContain("too long");
});

test.each([
  ["star collect --accept star.json --results r --store", "--store"],
  ["star collect --accept star.json --store s --results", "--results"],
  ["star serve gateway --accept star.json --store", "--store"],
  ["star serve randomness --dir . --dir", "--dir"],
  ["star client forget --store", "--store"],
  ["star aggregate --tmp-dir", "--tmp-dir"],
  ["star ohttp keygen --dir", "--dir"],
  ['f() { STAR_DIR="$1" star keygen; }; f', "STAR_DIR"],
])("%s refuses a URL", async (command, flag) => {
  const space = new QuickWorkspace();
  const stderr = await space.fails(`${command} s3://me:SECRET@bucket/x`, 2);
  expect(stderr).toContain(`${flag} is a URL`);
  expect([stderr.includes("SECRET"), space.list()]).toEqual([false, []]);
});
