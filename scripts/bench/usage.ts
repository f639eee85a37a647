// What a running server has used so far, as Linux tells it.

import { readdirSync, readFileSync } from "node:fs";
import { processFields } from "../../src/platform/files/processes.js";
import type { RunningServer } from "../../src/testing/servers.js";

const read = ({ child }: RunningServer, name: string): string =>
  readFileSync(`/proc/${child.pid}/${name}`, "latin1");

/** Of all its threads, in user and system mode. */
export function cpuSeconds(server: RunningServer): number {
  const threads = readdirSync(`/proc/${server.child.pid}/task`);
  return (
    threads.reduce((sum, id) => sum + Number.parseInt(read(server, `task/${id}/schedstat`), 10), 0) / 1e9
  );
}

/** The same to a hundredth of a second, but with the threads that have ended too. */
export function ticksSeconds({ child }: RunningServer): number {
  const [user, system] = processFields(child.pid as number).slice(11, 13);
  return (Number(user) + Number(system)) / 100;
}

export const peakBytes = (server: RunningServer): number =>
  1024 * Number(/^VmHWM:\s*(\d+)/m.exec(read(server, "status"))?.[1]);

export const bytesWritten = (server: RunningServer): number =>
  Number(/^wchar: (\d+)/m.exec(read(server, "io"))?.[1]);
