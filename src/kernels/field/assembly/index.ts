// The field kernel, in AssemblyScript. `../kernel.ts` is its face in TypeScript.
export { makeShares } from "./evaluate";
export { allocate, reset } from "./memory";
export { decode, interpolate, interpolateWithEach, interpolateWithoutEach } from "./recover";
