import { expect, test } from "vitest";
import { runOptionsOf } from "./chunks.js";

test.each([
  ["lines as long as reports", 5000, 10],
  ["very many short lines, which would keep a signal waiting,", 500_000, 25_000],
])("a megabyte of %s has its cost", (_name, lines, cost) => {
  expect(runOptionsOf({ bytes: new Uint8Array(1e6), firstLine: 1, lines }, 0.002).cost).toBe(cost);
});
