// What Linux tells of processes under /proc.

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { ifPossible } from "../../errors.js";

/** The fields of `/proc/PID/stat` from the state on, if any. */
export function processFields(pid: number): string[] {
  const stat = ifPossible(() => readFileSync(`/proc/${pid}/stat`, "latin1"));
  return stat?.slice(stat.lastIndexOf(") ") + 2).split(" ") ?? [];
}

/** Differs between containers. Empty if unknown. */
export const pidNamespace = (): string => ifPossible(() => readlinkSync("/proc/self/ns/pid")) ?? "";

/** Differs between machines and between boots, but not between containers. Empty if unknown. */
export const bootId = (): string =>
  ifPossible(() => readFileSync("/proc/sys/kernel/random/boot_id", "latin1")) ?? "";

/** A process, and on Linux all that it has started, parents first. */
export function withDescendants(pid: number): number[] {
  const all = (ifPossible(() => readdirSync("/proc")) ?? []).map(Number).filter(Number.isInteger);
  const parents = all.map((each) => [each, Number(processFields(each)[1])]);
  const family = new Set([pid]);
  for (const member of family) for (const [each, parent] of parents) if (parent === member) family.add(each);
  return [...family];
}
