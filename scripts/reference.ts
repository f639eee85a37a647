// Writes the command reference from the commander definitions.
// Usage: reference.ts [FILE]

import { writeFileSync } from "node:fs";
import type { Command } from "commander";
import { createProgram, pathOf } from "../src/cli/program.js";

const INTRODUCTION = `# Command reference

This page is what \`star COMMAND --help\` prints; \`npm run docs\` regenerates it.
[Guarantees](guarantees.md) has the exit codes and the conduct that all commands share, and
[Results](results.md) has what \`aggregate\`, \`tally\`, \`plan\` and \`inspect\` print.
`;

function helpOf(command: Command): string {
  let text = "";
  const writeOut = (more: string): void => {
    text += more;
  };
  command
    .configureOutput({ writeOut, getOutHelpWidth: () => 100, getOutHasColors: () => false })
    .outputHelp();
  return text;
}

function sections(command: Command): string[] {
  return [
    `## ${pathOf(command)}\n\n\`\`\`text\n${helpOf(command)}\`\`\`\n`,
    ...command.commands.flatMap(sections),
  ];
}

const target = process.argv[2] ?? new URL("../docs/commands.md", import.meta.url);
writeFileSync(target, [INTRODUCTION, ...sections(await createProgram())].join("\n"));
