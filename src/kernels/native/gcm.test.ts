// Holds the batched GCM against OpenSSL's own.

import { createCipheriv, createDecipheriv, hash } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { fuzz } from "../../testing/fuzz.js";
import { range } from "../../testing/rounds.js";
import { damaged } from "../../testing/wire.js";
import { Gcm } from "./gcm.js";

const noise = (name, length) =>
  createCipheriv("aes-256-ctr", hash("sha256", name, "buffer"), Buffer.alloc(16)).update(
    Buffer.alloc(length),
  );

function sealByOpenssl(key, share, plaintext) {
  const cipher = createCipheriv("aes-128-gcm", key, share.subarray(0, 12)).setAAD(share);
  return Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
}

function openByOpenssl(key, shareBytes, message) {
  const decipher = createDecipheriv("aes-128-gcm", key, message.subarray(0, 12));
  decipher.setAAD(message.subarray(0, shareBytes)).setAuthTag(message.subarray(-16));
  try {
    return Buffer.concat([decipher.update(message.subarray(shareBytes, -16)), decipher.final()]).toString(
      "hex",
    );
  } catch {
    return undefined;
  }
}

/** Each plaintext in hex, or `undefined`. Whatever is not an authentic message's text must stay as it was. */
function openAll(key, shareBytes, messages, gap = 0) {
  const batch = Buffer.concat(messages.flatMap((message) => [Buffer.alloc(gap, 0xa5), message]));
  const bounds = [];
  for (const { length } of messages)
    bounds.push((bounds.at(-1) ?? 0) + gap, (bounds.at(-1) ?? 0) + gap + length);
  const { bytes, authentic } = new Gcm(key, shareBytes).open(batch, bounds);
  const restored = Buffer.from(bytes);
  const plaintexts = messages.map((_, i) => {
    const [from, to] = [bounds[2 * i] + shareBytes, bounds[2 * i + 1] - 16];
    if (!authentic[i]) return undefined;
    batch.copy(restored, from, from, to);
    return bytes.toString("hex", from, to);
  });
  expect(restored.equals(batch)).toBe(true);
  return plaintexts;
}

function holdsToOpenssl(key, shares, plaintexts, gap) {
  const shareBytes = shares[0].length;
  const expected = plaintexts.map((plaintext, i) => sealByOpenssl(key, shares[i], plaintext));
  const messages = expected.map((ciphertext, i) => Buffer.concat([shares[i], ciphertext]));
  const { bytes, bounds } = new Gcm(key, shareBytes).seal(Buffer.concat(shares), plaintexts);
  expect(messages.map((_, i) => bytes.toString("hex", bounds[2 * i], bounds[2 * i + 1]))).toEqual(
    messages.map((each) => each.toString("hex")),
  );
  expect(openAll(key, shareBytes, messages, gap)).toEqual(
    plaintexts.map((each) => Buffer.from(each).toString("hex")),
  );
}

const bytes = (min, max = min) =>
  fc.oneof(
    fc.uint8Array({ minLength: min, maxLength: max, size: "max" }),
    fc
      .tuple(fc.integer({ min, max }), fc.constantFrom(0, 0xff))
      .map(([length, byte]) => new Uint8Array(length).fill(byte)),
  );

describe.each([29, 44])("with shares of %i bytes", (shareBytes) => {
  const key = noise("key", 16);
  const share = noise("share", shareBytes);

  test("every length up to 1,200 bytes, and those at which a counter carries or a report ends", () => {
    const lengths = [...range(1201), 4063, 4064, 4065, 4080, 4081, 49_150, 299_984, 2 ** 20 + 1];
    holdsToOpenssl(
      key,
      lengths.map((length) => noise(`share ${length}`, shareBytes)),
      lengths.map((length) => noise(`text ${length}`, length)),
    );
  });

  test("a plaintext without a share of its own is not sealed", () => {
    expect(() => new Gcm(key, shareBytes).seal(share, [noise("a", 5), noise("b", 5)])).toThrow("one share");
  });

  test("any key, and any batch at any alignment", () => {
    const batch = fc.array(fc.tuple(bytes(shareBytes), bytes(0, 300)), { minLength: 1, maxLength: 8 });
    fc.assert(
      fc.property(bytes(16), batch, fc.nat(17), (anyKey, messages, gap) =>
        holdsToOpenssl(
          anyKey,
          messages.map(([each]) => each),
          messages.map(([, plaintext]) => plaintext),
          gap,
        ),
      ),
      fuzz(300),
    );
  });

  test.each([0, 1, 16, 47, 64])("each flipped bit, cut and added zero is caught, at %i bytes", (length) => {
    const message = Buffer.concat([share, sealByOpenssl(key, share, noise("text", length))]);
    const [body, tag] = [message.subarray(0, -16), message.subarray(-16)];
    const broken = [
      ...range(8 * message.length).map((bit) =>
        message.map((byte, i) => (i === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte)),
      ),
      ...range(length, 1).map((cut) => Buffer.concat([body.subarray(0, -cut), tag])),
      ...range(33, 1).map((more) => Buffer.concat([body, Buffer.alloc(more), tag])),
    ];
    expect(openAll(key, shareBytes, [...broken, message])).toEqual([
      ...broken.map(() => undefined),
      noise("text", length).toString("hex"),
    ]);
    expect(openAll(noise("another key", 16), shareBytes, [message])).toEqual([undefined]);
  });

  test("any damage gets OpenSSL's verdict, and spoils no neighbour", () => {
    const whole = [5, 64, 130].map((length) =>
      Buffer.concat([share, sealByOpenssl(key, share, noise("text", length))]),
    );
    const swapped = Buffer.concat([whole[1].subarray(0, -16), whole[2].subarray(-16)]);
    const message = fc
      .oneof(fc.constantFrom(...whole, swapped), ...whole.map(damaged))
      .filter(({ length }) => length >= shareBytes + 16);
    fc.assert(
      fc.property(fc.array(message, { maxLength: 10 }), (messages) => {
        expect(openAll(key, shareBytes, messages)).toEqual(
          messages.map((each) => openByOpenssl(key, shareBytes, each)),
        );
      }),
      fuzz(300),
    );
  });
});
