// Polynomials over a field, on the WebAssembly kernel. Shares travel as x ‖ y, laid end to end, and
// must have distinct, non-zero x. Elements come back as little-endian bytes, below p.

import { FIELDS, type Field, X_BYTES } from "../../protocol/fields.js";
import { keptKernel } from "../native/wasm.js";

interface Kernel {
  readonly memory: WebAssembly.Memory;
  reset(): void;
  allocate(bytes: number): number;
  makeShares(coefficients: number, terms: number, xs: number, count: number): number;
  interpolate(shares: number, count: number): number;
  interpolateWithoutEach(shares: number, count: number): number;
  interpolateWithEach(shares: number, count: number, extras: number, extraCount: number): number;
  decode(shares: number, count: number, threshold: number): number;
}

/** A field, with the width of its shares. `name` is that of its kernel. */
export type KernelField = Omit<Field, "name"> & { readonly name: string };

/** f129 with an x as wide as any element, as in Brave's messages. */
export const WIDE_F129: KernelField = {
  ...FIELDS.f129,
  name: "f129-wide",
  shareBytes: 2 * FIELDS.f129.elementBytes,
};

/** Copies `inputs` into a cleared kernel, runs `operation` on their addresses, and copies out the result. */
function run(
  field: KernelField,
  inputs: Uint8Array[],
  resultBytes: number,
  operation: (kernel: Kernel, addresses: number[]) => number,
): Buffer {
  const kernel = keptKernel<Kernel>(`kernels/field/${field.name}.wasm`);
  kernel.reset();
  const addresses = inputs.map((input) => {
    const address = kernel.allocate(input.length);
    new Uint8Array(kernel.memory.buffer).set(input, address);
    return address;
  });
  const start = operation(kernel, addresses);
  return Buffer.from(new Uint8Array(kernel.memory.buffer, start, resultBytes));
}

function elementsIn({ elementBytes: size }: KernelField, bytes: Buffer): Buffer[] {
  return Array.from({ length: bytes.length / size }, (_, i) => bytes.subarray(i * size, (i + 1) * size));
}

/** The share at each x. `coefficients` has one chunk for each, lowest first; an f255 chunk loses its top bit. */
export function makeShares(field: Field, coefficients: Uint8Array, xs: Uint8Array): Buffer {
  const terms = coefficients.length / field.chunkBytes;
  const count = xs.length / X_BYTES;
  return run(field, [coefficients, xs], count * field.shareBytes, (kernel, [a, x]) =>
    kernel.makeShares(a, terms, x, count),
  );
}

/** The value at zero of the polynomial through all the shares. */
export function interpolate(field: KernelField, shares: Uint8Array): Uint8Array {
  const count = shares.length / field.shareBytes;
  return run(field, [shares], field.elementBytes, (kernel, [at]) => kernel.interpolate(at, count));
}

/** What `interpolate` gives with each share left out in turn, for the price of one. */
export function interpolateWithoutEach(field: KernelField, shares: Uint8Array): Uint8Array[] {
  const count = shares.length / field.shareBytes;
  const secrets = run(field, [shares], count * field.elementBytes, (kernel, [at]) =>
    kernel.interpolateWithoutEach(at, count),
  );
  return elementsIn(field, secrets);
}

/** What `interpolate` gives with each of `extras` added in turn. The extras may share an x with each other. */
export function interpolateWithEach(
  field: KernelField,
  shares: Uint8Array,
  extras: Uint8Array,
): Uint8Array[] {
  const count = shares.length / field.shareBytes;
  const extraCount = extras.length / field.shareBytes;
  const secrets = run(field, [shares, extras], extraCount * field.elementBytes, (kernel, [at, extrasAt]) =>
    kernel.interpolateWithEach(at, count, extrasAt, extraCount),
  );
  return elementsIn(field, secrets);
}

/** The secret, if the good shares outnumber the bad ones by `threshold`; otherwise some other element. */
export function decode(field: KernelField, shares: Uint8Array, threshold: number): Uint8Array {
  const count = shares.length / field.shareBytes;
  return run(field, [shares], field.elementBytes, (kernel, [at]) => kernel.decode(at, count, threshold));
}
