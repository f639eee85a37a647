import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { Workspace } from "../testing/workspace.js";
import { createProgram, pathOf } from "./program.js";

const installed = (program) => spawnSync(program, ["--version"]).status === 0;
const leavesOf = (command) =>
  command.commands.length === 0 ? [command] : command.commands.flatMap(leavesOf);

test("the help groups the commands by party, and shows a round", async () => {
  const help = await new Workspace().ok("star --help");
  expect(help).toMatch(/Randomness server:\n +keygen[\s\S]*Client:\n +encode[\s\S]*Aggregator:\n +aggregate/);
  expect(help).toMatch(/star keygen.*\n +star encode.*\n +star rotate\n +star aggregate/);
});

test("every command's help has an example of that command", async () => {
  for (const command of leavesOf(await createProgram())) {
    const pieces = [];
    command.configureOutput({ writeOut: (text) => pieces.push(text) }).outputHelp();
    expect(pieces.join("").split("\nExample:\n")[1], pathOf(command)).toContain(pathOf(command));
  }
});

test("a mistyped command or flag exits 2 with a suggestion", async () => {
  const work = new Workspace();
  expect(await work.fails("star agregate", 2)).toContain("Did you mean aggregate?");
  expect(await work.fails("star tally --treshold 3", 2)).toContain("Did you mean --threshold?");
  expect(await work.fails("star encode --prxy=http://me:hunter2@proxy.invalid", 2)).not.toContain("hunter2");
});

const COMPLETIONS = [
  ["star agg", "aggregate"],
  ["star aggregate --per-", "--per-report"],
  ["star aggregate r --format t", "table"],
  ["star completion f", "fish"],
];

test("bash completes commands, flags and values", async () => {
  const tries = COMPLETIONS.map(
    ([line]) =>
      `COMP_WORDS=(${line}); COMP_CWORD=${line.split(" ").length - 1}; _star; echo "\${COMPREPLY[*]}"`,
  );
  expect(await new Workspace().ok(`eval "$(star completion bash)"; set +e; ${tries.join("; ")}`)).toBe(
    COMPLETIONS.map(([, word]) => `${word}\n`).join(""),
  );
});

test.skipIf(!installed("fish"))("fish completes commands, flags and values", async () => {
  const tries = COMPLETIONS.map(([line]) => `complete -C "${line}" | cut -f1 | head -1`);
  const script = `XDG_CONFIG_HOME=$PWD XDG_DATA_HOME=$PWD fish --no-config -c 'star completion fish | source; ${tries.join("; ")}'`;
  expect(await new Workspace().ok(script)).toBe(COMPLETIONS.map(([, word]) => `${word}\n`).join(""));
});

test.skipIf(!installed("zsh"))("zsh is handed the flags of the command at hand", async () => {
  const work = new Workspace();
  work.write(
    "try.zsh",
    'compdef() {}; _arguments() { print -l -- "$@" }; eval "$(star completion zsh)"; words=(star aggregate --f); CURRENT=3; _star',
  );
  expect(await work.ok("zsh -f try.zsh")).toContain(
    "--format[how to print the rows]:value:(ndjson csv table p3a)",
  );
});
