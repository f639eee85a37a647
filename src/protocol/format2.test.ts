// Builds the format 2 fixtures again from the manual's description, with BigInt and none of the product's code.

import { createCipheriv, createHmac, hash, hkdfSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import { expect, test } from "vitest";

const SEED = "fixture";
const join = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));

function layer({ label, mode, field, threshold, collection, epoch }, prefix, plaintext, index) {
  const hkdf = (ikm, info, length, salt = label) => Buffer.from(hkdfSync("sha256", ikm, salt, info, length));
  const [p, chunkBytes, yBytes] =
    field === "f129" ? [2n ** 128n + 12451n, 16, 17] : [2n ** 255n - 19n, 32, 32];
  const d = hash("sha256", JSON.stringify(prefix), "buffer");
  const poprf = ristretto255_oprf.poprf(Buffer.from(label));
  const { secretKey } = poprf.deriveKeyPair(
    hkdf(SEED, `star epoch ${epoch}`, 32, collection),
    Buffer.from("STAR"),
  );
  const r = mode === "lite" ? d : poprf.evaluate(secretKey, d);

  const r1r2 = hkdf(r, "star split", 32);
  const [J, K, L] = [0, 16, 32].map((at) => hkdf(r1r2, "star adss", 48).subarray(at, at + 16));
  const tag = join(
    J,
    hkdf(K, "star mask", 32).map((byte, i) => byte ^ r1r2[i]),
  );
  const stream = createCipheriv("aes-128-ctr", L, Buffer.alloc(16));
  const x = createHmac("sha256", r)
    .update(join(`${SEED}\0${index}\0`, plaintext))
    .digest()
    .subarray(0, 12);
  let y = bytesToNumberLE(K);
  for (let k = 1n; k < threshold; k++)
    y += (bytesToNumberLE(stream.update(Buffer.alloc(chunkBytes))) % 2n ** 255n) * bytesToNumberLE(x) ** k;
  const share = join(x, numberToBytesLE(y % p, yBytes));
  const cipher = createCipheriv("aes-128-gcm", hkdf(r1r2.subarray(0, 16), "star key", 16), x).setAAD(share);
  return { tag, share, ciphertext: join(cipher.update(plaintext), cipher.final(), cipher.getAuthTag()) };
}

test.each(["star", "lite"])("the %s fixture follows the manual", (mode) => {
  const read = (name) =>
    readFileSync(new URL(`../../fixtures/format2-${mode}/${name}`, import.meta.url), "utf8");
  const parameters = JSON.parse(read("star.json"));
  const { field, threshold, epoch, collection, layers, padBytes, auxBytes } = parameters;
  const label = `2.${mode}.${field}.${threshold}.none.${epoch}.${collection}.${layers}`;

  const reports = read("measurements.ndjson")
    .trimEnd()
    .split("\n")
    .map((line, index) => {
      const { measurement, aux } = JSON.parse(line);
      let body: Record<string, Buffer> | undefined;
      for (let depth = layers; depth >= 1; depth--) {
        const start = join(JSON.stringify(measurement[depth - 1]), "\0");
        const padded = Math.ceil(start.length / padBytes) * padBytes;
        const plaintext = body
          ? join(Buffer.concat([start], padded), "\x01", body.tag, body.share, body.ciphertext)
          : Buffer.concat([start, join(JSON.stringify(aux) ?? "")], padded + auxBytes);
        body = layer({ ...parameters, label, mode }, measurement.slice(0, depth), plaintext, index);
      }
      const [tag, share, ciphertext] = Object.values(body).map((bytes) => bytes.toString("base64url"));
      return `${JSON.stringify({ round: label, tag, share, ciphertext })}\n`;
    });
  expect(read("reports.ndjson")).toBe(reports.join(""));
});
