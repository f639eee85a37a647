// Loaded into a measured command and its children. Each appends its peak resident memory and its CPU time to a log.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

const STATUS = "/proc/self/status";

/** Linux carries `maxRSS` over from the parent process, which would hide any smaller peak. */
function peakKibibytes(): number {
  const own = existsSync(STATUS) && /VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, "utf8"));
  return own ? Number(own[1]) : process.resourceUsage().maxRSS;
}

if (isMainThread) {
  process.on("exit", () => {
    const { user, system } = process.cpuUsage();
    const figures = [process.argv[2], peakKibibytes() * 1024, (user + system) / 1e6];
    appendFileSync(process.env.BENCH_PEAK_LOG as string, `${figures.join(" ")}\n`);
  });
}
