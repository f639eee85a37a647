// A full round in a temporary folder: what was revealed, and what stayed hidden.

import { execFileSync } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { STAR } from "../src/testing/servers.js";

const THRESHOLD = 20;

/** The home page that each made-up client reports, and how many do. */
const PAGES: Record<string, number> = {
  "search.example": 412,
  "news.example": 187,
  "mail.example": 96,
  "maps.example": 20,
  "clinic.example/oncology": 19,
  "union.example/join": 6,
  "intranet.example/payroll?id=4471": 1,
};
const SYSTEMS = ["linux", "windows", "macos", "windows"];

const dir = mkdtempSync(join(tmpdir(), "star-demo-"));
const options = { cwd: dir, env: { ...process.env, STAR_DIR: "." } };

/** Shows a command, and runs it with its output on the screen or in a file. */
function step(comment: string, command: string, into?: string): void {
  console.log(`\n# ${comment}\n$ star ${command}${into ? ` > ${into}` : ""}`);
  const output = into ? openSync(join(dir, into), "w") : 1;
  execFileSync(process.execPath, [STAR, ...command.split(" ")], { ...options, stdio: ["ignore", output, 2] });
  if (into) closeSync(output);
}

function revealed(): Set<string> {
  const rows = execFileSync(process.execPath, [STAR, "aggregate", "--quiet", "reports.ndjson"], options);
  return new Set(
    rows
      .toString()
      .trim()
      .split("\n")
      .map((row) => JSON.parse(row).measurement),
  );
}

try {
  const lines = Object.entries(PAGES).flatMap(([measurement, clients]) =>
    Array.from(
      { length: clients },
      (_, i) => `${JSON.stringify({ measurement, aux: SYSTEMS[i % SYSTEMS.length] })}\n`,
    ),
  );
  writeFileSync(join(dir, "measurements.ndjson"), lines.join(""));
  console.log(
    `${lines.length} clients report their home page, each with a line such as\n${lines[0].trimEnd()}`,
  );

  step("The randomness server makes its keys.", `keygen --threshold ${THRESHOLD} --collection demo`);
  step("Each client encrypts its measurement.", "encode measurements.ndjson", "reports.ndjson");
  console.log(`${readFileSync(join(dir, "reports.ndjson"), "utf8").slice(0, 76)}…`);
  step("The server deletes the epoch's key, so that nobody can test guesses any more.", "rotate");
  step(
    "The aggregator, which has no key, opens what enough clients sent.",
    `aggregate --threshold ${THRESHOLD} --format table reports.ndjson`,
  );

  const open = revealed();
  console.log("\n# These stayed hidden. The aggregator sees the size of each group, and not its value.");
  for (const [page, clients] of Object.entries(PAGES))
    if (!open.has(page)) console.log(`${String(clients).padStart(3)}  ${page}`);
} finally {
  rmSync(dir, { recursive: true, force: true });
}
