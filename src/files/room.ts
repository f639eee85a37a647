import { statfsSync } from "node:fs";
import { ifPossible, StarError } from "../errors.js";

/** Fails if the folder's disk has less than `spareBytes` free, or on a small disk less than a twentieth. */
export function requireRoom(folder: string, spareBytes: number): void {
  // Where the disk does not say, the write itself will tell.
  const { bavail = 0, blocks = 0, bsize = 0 } = ifPossible(() => statfsSync(folder)) ?? {};
  if (bavail * bsize >= Math.min(spareBytes, (blocks * bsize) / 20)) return;
  throw new StarError("IO", `cannot write to ${folder}: the disk is nearly full (ENOSPC)`, "free some space");
}
