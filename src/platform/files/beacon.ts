// Proof that a lock's holder lives, across containers: a Unix socket beside the lock. The kernel takes
// connections for as long as the listener exists, even while it is stopped. Silence proves nothing, since the
// listener may be on another machine, or the file system may have no sockets.

import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode } from "./system-error.js";

// An import would slow the start of every application.
const net = (): typeof import("node:net") => process.getBuiltinModule("node:net");

export const beaconOf = (lock: string): string => join(dirname(lock), `.star-alive-${lock.slice(-8)}`);

/** A socket's address holds about 100 bytes, so it leads through a descriptor of the folder. */
const addressOf = (folder: number, path: string): string => `/proc/self/fd/${folder}/${basename(path)}`;

/** Listens at `path`, until the returned function is called. */
export function lightBeacon(path: string): () => void {
  if (process.platform !== "linux") return () => {};
  const folder = openSync(dirname(path), "r");
  const server = net()
    .createServer((socket) => socket.destroy())
    .on("error", () => {});
  server.listen({ path: addressOf(folder, path), exclusive: true }).unref();
  return () => {
    // This removes the socket by its address, which needs the descriptor.
    server.close();
    closeSync(folder);
  };
}

export async function isLit(path: string): Promise<boolean> {
  if (process.platform !== "linux") return false;
  const folder = openSync(dirname(path), "r");
  const socket = net().connect(addressOf(folder, path));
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
