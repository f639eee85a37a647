// Loaded into a measured command and its children. Each appends its peak resident memory to a log.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

const STATUS = "/proc/self/status";

/** Linux carries `maxRSS` over from the parent process, which would hide any smaller peak. */
function peakKibibytes(): number {
  const own = existsSync(STATUS) && /VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, "utf8"));
  return own ? Number(own[1]) : process.resourceUsage().maxRSS;
}

if (isMainThread) {
  process.on("exit", () =>
    appendFileSync(process.env.BENCH_PEAK_LOG as string, `${process.argv[2]} ${peakKibibytes() * 1024}\n`),
  );
}
