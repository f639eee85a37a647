import { createHash } from "node:crypto";
import { statSync, truncateSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Workspace } from "../testing/workspace.js";
import { Counts } from "./counts.js";

const pseudonym = (index) => createHash("sha256").update(String(index)).digest().subarray(0, 16);

function using(space, work) {
  const counts = new Counts(space.dir);
  try {
    return work(counts);
  } finally {
    counts.close();
  }
}

test("every count is found again after the table has grown by several levels", () => {
  const space = new Workspace();
  const all = Array.from({ length: 20_000 }, (_, index) => pseudonym(index));
  for (const _ of [1, 2])
    using(space, (counts) => all.map((each, index) => counts.add(counts.find(each), index + 1)));
  const found = using(space, (counts) => [...all, pseudonym("new")].map((each) => counts.find(each).count));
  expect(found).toEqual([...all.map((_, index) => 2 * (index + 1)), 0]);
  expect(statSync(space.path("counts")).size).toBe(4096 * (1 + 16 + 64 + 256));
});

test.each([0, 2])("a version 1 count is taken over, once (indented by %i)", (indent) => {
  const space = new Workspace();
  const names = ["0", "1", "2", "3"].map((digit) => `ab${digit.repeat(30)}`);
  const old = { version: 1, counts: { [names[0]]: 7, [names[1]]: 80, [names[2]]: 900 } };
  space.write("ab.json", `${JSON.stringify(old, null, indent)}\n`);
  const find = (counts) => names.map((name) => counts.find(Buffer.from(name, "hex")));
  using(space, (counts) => counts.add(find(counts)[1], 1));
  expect(using(space, find).map(({ count }) => count)).toEqual([7, 81, 900, 0]);
});

test.each([
  ["ab.json", "{"],
  ["ab.json", '{"version":1,"counts":{"ab00":1,'],
  ["ab.json", `{"version":1,"counts":{"ab${"0".repeat(30)}":-1}}`],
  ["counts", ""],
  ["counts", '{"version":2}'.padEnd(17 * 4096, " ")],
])("a damaged %s is an error, never a fresh quota", (name, text) => {
  const space = new Workspace();
  space.write(name, text);
  const find = (counts) => counts.find(Buffer.from(`ab${"0".repeat(30)}`, "hex"));
  expect(() => using(space, find)).toThrow(`${name} cannot be used`);
});

test.each([1, 17])("a table that is cut to %i blocks, at the end of a level, is refused", (blocks) => {
  const space = new Workspace();
  using(space, (counts) =>
    Array.from({ length: 3000 }, (_, index) => counts.add(counts.find(pseudonym(index)), 1)),
  );
  truncateSync(space.path("counts"), blocks * 4096);
  expect(() => new Counts(space.dir)).toThrow("cut short");
});

test("a table whose header does not count its levels keeps its counts, and counts them from then on", () => {
  const space = new Workspace();
  using(space, (counts) => counts.add(counts.find(pseudonym(0)), 7));
  writeFileSync(space.path("counts"), '{"version":2}\n'.padEnd(4096), { flag: "r+" });
  expect(using(space, (counts) => counts.find(pseudonym(0)).count)).toBe(7);
  truncateSync(space.path("counts"), 4096);
  expect(() => new Counts(space.dir)).toThrow("cut short");
});

test("a table that is cut short, or of a later version, is refused", () => {
  const space = new Workspace();
  using(space, (counts) => counts.add(counts.find(pseudonym(0)), 1));
  truncateSync(space.path("counts"), 8192);
  expect(() => new Counts(space.dir)).toThrow("cut short");
  writeFileSync(space.path("counts"), '{"version":3}'.padEnd(4096));
  expect(() => new Counts(space.dir)).toThrow("format version 3");
});
