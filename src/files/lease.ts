// A lock that is held for as long as a server or a job runs. Its rivals may be where its process id means
// nothing, so the holder shows life in two more ways: it touches its file, and a beacon answers for it.

import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { ifPossible } from "../errors.js";
import { contend, type Lock, SILENCE_MS, watchRivals } from "./lock.js";
import { discard, HEARTBEAT_MS, keepFresh } from "./owned-files.js";
import { errorCode, systemError } from "./system-error.js";

/** The text of a lease's file. */
interface Note {
  readonly version: 1;
  /** In full, where the file's own name may hold only the start. */
  readonly name: string;
  /** Two machines can have one hostname, and then a process id would be looked up on the wrong one. */
  readonly boot: string;
}

/**
 * Gives `undefined` if a living process has the lease. If it has to wait to learn whether the holder lives,
 * it calls `onWait` once, with the longest wait.
 */
export async function takeLease(
  folder: string,
  name: string,
  onWait: (seconds: number) => void,
): Promise<Lock | undefined> {
  // Linux's boot id differs between machines and between boots, but not between containers.
  const boot = ifPossible(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim()) ?? "";
  const own: Note = { version: 1, name, boot };
  const silenceOf = watchRivals();
  let told = false;
  const lease = await contend(folder, name, async ({ path, running }) => {
    // Opening the file also makes a network file system fetch its times anew.
    const note: Note = { ...own, ...ifPossible(() => JSON.parse(readFileSync(path, "utf8"))) };
    if (note.name !== name) return "no rival";
    const silence = silenceOf({ path, running: note.boot === boot ? running : undefined });
    if (silence === "alive" || (await isLit(beaconOf(path)))) return "give up";
    if (silence >= SILENCE_MS) {
      discard(beaconOf(path));
      return "dead";
    }
    if (!told && silence > 2 * HEARTBEAT_MS) {
      told = true;
      onWait(SILENCE_MS / 1000);
    }
    return "wait";
  });
  if (lease === undefined) return undefined;
  try {
    lease.onRelease(keepFresh(lease.fd));
    lease.onRelease(lightBeacon(beaconOf(lease.path)));
    // The disk may be full, and the lease works without its note.
    ifPossible(() => writeFileSync(lease.fd, JSON.stringify(own)));
    return lease;
  } catch (error) {
    // A file that stayed would shut out this very process when it tries again.
    lease.release();
    throw systemError(`take a lock in ${folder}`, error);
  }
}

const beaconOf = (path: string): string => join(dirname(path), `.star-alive-${path.slice(-8)}`);

/** A socket's address holds about 100 bytes, so it leads through a descriptor of the folder. */
const addressOf = (folder: number, path: string): string => `/proc/self/fd/${folder}/${basename(path)}`;

/**
 * Proof of life across containers: a Unix socket at `path`, until the returned function is called. The kernel
 * takes connections for as long as the listener exists, even while it is stopped. Silence proves nothing, since
 * the listener may be on another machine, or the file system may have no sockets.
 */
function lightBeacon(path: string): () => void {
  if (process.platform !== "linux") return () => {};
  const folder = openSync(dirname(path), "r");
  const server = createServer((socket) => socket.destroy()).on("error", () => {});
  server.listen({ path: addressOf(folder, path), exclusive: true }).unref();
  return () => {
    // This removes the socket by its address, which needs the descriptor.
    server.close();
    closeSync(folder);
  };
}

async function isLit(path: string): Promise<boolean> {
  if (process.platform !== "linux") return false;
  const folder = openSync(dirname(path), "r");
  const socket = connect(addressOf(folder, path));
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    // The queue of a stopped listener fills up.
    return errorCode(error) === "EAGAIN";
  } finally {
    socket.destroy();
    closeSync(folder);
  }
}
