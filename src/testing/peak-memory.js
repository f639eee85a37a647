// Preloaded with --import. Leaves the process's peak resident memory, in MiB, in the file `peak`.

import { writeFileSync } from "node:fs";

process.on("exit", () => writeFileSync("peak", String(process.resourceUsage().maxRSS / 1024)));
