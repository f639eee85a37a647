import type { LoadSealing } from "./flush.js";

/** Most runs of a brief program have nothing to send, and need not load the cryptography. */
export const loadSealing: LoadSealing = () => import("./seal.js");
