import { expect, test } from "vitest";
import { Workspace } from "../../testing/workspace.js";
import { capacity, defaultJobs, defaultMemory } from "./capacity.js";

const MIB = 2 ** 20;

function capacityWith(cgroup, files, machineMib = 8192) {
  const space = new Workspace();
  space.write("proc/self/cgroup", cgroup);
  for (const [name, value] of Object.entries(files)) space.write(`sys/fs/cgroup/${name}`, `${value}\n`);
  return capacity(space.dir, 64, machineMib * MIB);
}

test.each([
  ["no control group", "", {}, 64, 1024],
  ["no limits", "0::/\n", { "cpu.max": "max 100000", "memory.max": "max" }, 64, 1024],
  ["a container's limits", "0::/\n", { "cpu.max": "150000 100000", "memory.max": 512 * MIB }, 2, 512],
  [
    "limits further up",
    "0::/a/b\n",
    { "a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000", "a/memory.max": 300 * MIB },
    1,
    300,
  ],
  ["a throttle alone", "0::/a\n", { "a/memory.max": "max", "a/memory.high": 400 * MIB }, 64, 400],
  ["a throttle further up", "0::/a\n", { "a/memory.max": 512 * MIB, "memory.high": 400 * MIB }, 64, 400],
  ["a limit without a throttle", "0::/\n", { "memory.max": 512 * MIB, "memory.high": "max" }, 64, 512],
  [
    "version 1, mounted at the container's own group",
    "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n2:cpuset:/\n",
    {
      "cpu/cpu.cfs_quota_us": 300000,
      "cpu/cpu.cfs_period_us": 100000,
      "memory/memory.limit_in_bytes": 256 * MIB,
    },
    3,
    256,
  ],
  [
    "version 1 without a quota",
    "3:cpu:/\n",
    { "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000 },
    64,
    1024,
  ],
])("the capacity follows %s", (_name, cgroup, files, cores, mib) => {
  expect(capacityWith(cgroup, files)).toEqual({ cores, bytes: mib * MIB });
});

test("a small machine keeps a quarter of its memory, even where a limit allows more", () => {
  expect(capacityWith("", {}, 512).bytes).toBe(384 * MIB);
  expect(capacityWith("0::/\n", { "memory.max": 800 * MIB }, 512).bytes).toBe(384 * MIB);
});

test.each([
  [2, 1024, 2, 384],
  [64, 1024, 7, 224],
  [64, 512, 3, 96],
  [64, 128, 1, 0],
])("%i cores and %i MiB give %i threads and %i MiB for reports", (cores, mib, threads, memory) => {
  const given = { cores, bytes: mib * MIB };
  expect([defaultJobs(undefined, given), defaultMemory(threads, given) / MIB]).toEqual([threads, memory]);
});
