// Stand-ins for the client's curves in JavaScript, which would take most of a simulation's time.
// Other tests hold the two implementations to each other.

import { randomBytes } from "node:crypto";
import { vi } from "vitest";
import { nativeHpke } from "../kernels/native/hpke.js";
import * as native from "../kernels/native/poprf.js";
import { reduce } from "../kernels/native/ristretto.js";

/** In place of `protocol/ohttp/portable-hpke.js`. */
export const quickHpke = { portableHpke: nativeHpke };

function quickSteps(info: Uint8Array): object {
  return {
    blind(input: Uint8Array, publicKey: Uint8Array) {
      const blind = reduce(randomBytes(64));
      // libsodium's side tweaks the key as it finalizes.
      return { blind, blinded: native.blind(input, blind), tweakedKey: publicKey };
    },
    finalizeBatch: (
      items: (native.Blinding & { evaluated: Uint8Array })[],
      proof: Uint8Array,
      key: Uint8Array,
    ) => native.finalize(key, info, items, { evaluated: items.map(({ evaluated }) => evaluated), proof }),
  };
}

/** In place of `@noble/curves/ed25519.js`. */
export function quickCurve(noble: typeof import("@noble/curves/ed25519.js")): object {
  const poprf = (info: Uint8Array): object => ({
    ...noble.ristretto255_oprf.poprf(info),
    ...quickSteps(info),
  });
  return { ...noble, ristretto255_oprf: { ...noble.ristretto255_oprf, poprf } };
}

/** Call it before the first flush, which is when the client loads its cryptography. */
export function useQuickCurves(): void {
  vi.doMock("../protocol/ohttp/portable-hpke.js", () => quickHpke);
  vi.doMock("@noble/curves/ed25519.js", async (original) => quickCurve(await original()));
}
