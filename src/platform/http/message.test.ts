import { Readable } from "node:stream";
import { setImmediate as turn } from "node:timers/promises";
import { expect, test } from "vitest";
import { readBody } from "./message.js";

const byteByByte = (text) => Readable.from([...text].map((character) => Buffer.from(character)));

test("a body that comes a byte at a time is whole and in order", async () => {
  const text = "0123456789".repeat(100);
  expect(String(await readBody(byteByByte(text), (length) => length <= 1000))).toBe(text);
  expect(await readBody(byteByByte(text), (length) => length <= 999)).toBeUndefined();
});

test("the pieces that follow a refusal are let go, not queued", async () => {
  const message = new Readable({ read() {} });
  const body = readBody(message, (length) => length <= 1);
  message.push("ab");
  expect(await body).toBeUndefined();
  for (let piece = 0; piece < 1000; piece++) message.push("c");
  await turn();
  expect([message.readableLength, message.destroyed]).toEqual([0, false]);
});
