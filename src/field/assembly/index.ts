// The field kernel, in AssemblyScript. `../kernel.ts` is its face in TypeScript.
export { evaluate } from "./evaluate";
export { allocate, reset } from "./memory";
export { decode, interpolate, interpolateWithEach, interpolateWithoutEach } from "./recover";
