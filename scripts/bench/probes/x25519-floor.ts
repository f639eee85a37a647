// Prints the CPU seconds that it takes to import a public key and do one X25519, which no opening can avoid.

import { createPublicKey, diffieHellman, generateKeyPairSync, randomBytes } from "node:crypto";

const { privateKey } = generateKeyPairSync("x25519");

function meanSeconds(count: number): number {
  const keys = Array.from({ length: count }, () => randomBytes(32).toString("base64url"));
  const start = process.cpuUsage();
  for (const x of keys) {
    const publicKey = createPublicKey({ key: { kty: "OKP", crv: "X25519", x }, format: "jwk" });
    diffieHellman({ privateKey, publicKey });
  }
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6 / count;
}

// The first call is warm-up.
meanSeconds(5000);
console.log(meanSeconds(20_000));
