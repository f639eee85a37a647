// How much of the machine a run takes when it is not told.

import { readFileSync } from "node:fs";
import { availableParallelism, totalmem } from "node:os";
import { join } from "node:path";
import { ifPossible } from "../../errors.js";

const MIB = 2 ** 20;

/** What a process takes before its threads and its data. */
const BASE_BYTES = 128 * MIB;

/** The rest of a machine's memory is for its system and its other programs. */
const SHARE_OF_MACHINE = 3 / 4;

const textOf = (path: string): string => ifPossible(() => readFileSync(path, "latin1")) ?? "";

/**
 * The least `limit` of this process's control group and those above it. Node 20 knows no CPU quota, and
 * misses a limit that is set further up, as on a systemd slice. `root` is for tests.
 */
function cgroupLimit(root: string, controller: string, limit: (folder: string) => number): number {
  const limits = textOf(join(root, "proc/self/cgroup"))
    .split("\n")
    .flatMap((line) => {
      // Version 2 has one tree, which names no controller. Version 1 has a tree for each.
      const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
      if (controllers !== "" && !controllers?.split(",").includes(controller)) return [];
      const tree = join(root, "sys/fs/cgroup", controllers && controller);
      return path.split("/").map((_, depth, names) => limit(join(tree, ...names.slice(0, depth + 1))));
    });
  return Math.min(...limits.filter((each) => each > 0));
}

export interface Capacity {
  readonly cores: number;
  /** The memory that a run keeps within. */
  readonly bytes: number;
}

export function capacity(
  root = "/",
  cores: number = availableParallelism(),
  machineBytes: number = totalmem(),
): Capacity {
  const either = (folder: string, version2: string, ...version1: string[]): string =>
    textOf(join(folder, version2)) || version1.map((name) => textOf(join(folder, name))).join("");
  const quota = cgroupLimit(root, "cpu", (folder) => {
    const [time, period] = either(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us").split(/\s/);
    return Math.ceil(Number(time) / Number(period));
  });
  const memory = cgroupLimit(root, "memory", (folder) =>
    Number(either(folder, "memory.max", "memory.limit_in_bytes")),
  );
  // Past this limit a process is not killed, but it is slowed nearly to a halt.
  const throttle = cgroupLimit(root, "memory", (folder) => Number(textOf(join(folder, "memory.high"))));
  return {
    cores: Math.min(cores, quota),
    bytes: Math.min(1024 * MIB, memory, throttle, machineBytes * SHARE_OF_MACHINE),
  };
}

/** One thread for each core, as far as threads of `threadMib` each fit. */
export function defaultJobs(threadMib = 128, { cores, bytes }: Capacity = capacity()): number {
  return Math.max(1, Math.min(cores, Math.floor((bytes - BASE_BYTES) / (threadMib * MIB))));
}

/** The default of `--memory`. Where there is room, it holds a million records of a few hundred bytes. */
export function defaultMemory(threads: number, { bytes }: Capacity = capacity()): number {
  // The other half is for sorting, and for garbage.
  const spare = (bytes - BASE_BYTES - threads * 64 * MIB) / 2;
  return Math.floor(Math.min(Math.max(spare, 0), 384 * MIB));
}
