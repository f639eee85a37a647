// The lock, held for as long as a server or a job runs. Its rivals may be where its process id means nothing,
// so the holder shows life in two more ways: it touches its file, and a beacon answers for it.

import { writeFileSync } from "node:fs";
import { ifPossible } from "../../errors.js";
import { beaconOf, lightBeacon } from "./beacon.js";
import { acquire, type Lock, SILENCE_MS } from "./lock.js";
import { HEARTBEAT_MS, keepFresh } from "./owned-files.js";
import { bootId } from "./processes.js";
import { systemError } from "./system-error.js";

/**
 * Gives `undefined` if a living process has the lease. If it has to wait to learn whether the holder lives,
 * it calls `onWait` once, with the longest wait.
 */
export async function takeLease(
  folder: string,
  name: string,
  onWait: (seconds: number) => void,
): Promise<Lock | undefined> {
  let told = false;
  const lease = await acquire(folder, name, (silence) => {
    if (silence === "alive") return false;
    if (!told && silence > 2 * HEARTBEAT_MS) {
      told = true;
      onWait(SILENCE_MS / 1000);
    }
    return true;
  });
  if (lease === undefined) return undefined;
  try {
    lease.onRelease(keepFresh(lease.fd));
    lease.onRelease(lightBeacon(beaconOf(lease.path)));
    // The disk may be full, and the lease works without the boot id.
    ifPossible(() => writeFileSync(lease.fd, bootId()));
    return lease;
  } catch (error) {
    // A file that stayed would shut out this very process when it tries again.
    lease.release();
    throw systemError(`take a lock in ${folder}`, error);
  }
}
