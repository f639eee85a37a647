import { expect, test } from "vitest";
import { streamOf } from "../testing/rounds.js";
import { mapChunks } from "./chunks.js";

test.each([
  ["lines as long as reports", `${"x".repeat(199)}\n`, true],
  ["very many short lines, which would keep a signal waiting", "x\n", false],
])("a megabyte of %s stays on this thread, or does not", async (_name, line, expected) => {
  const source = { name: "input", bytes: streamOf(Buffer.alloc(1e6, line)) };
  const verdicts = [];
  const chunks = mapChunks([source], { chunkBytes: 2 << 20, depth: 1 }, async (_piece, { small }) => small);
  for await (const small of chunks) verdicts.push(small);
  expect(verdicts).toEqual([expected]);
});
