// Writes the command reference from the commander definitions.
// Usage: reference.ts [FILE]

import { writeFileSync } from "node:fs";
import { Command, Help, type Option } from "commander";
import { createProgram, pathOf } from "../src/cli/program.js";

const INTRODUCTION = `# Command reference

This page is what \`star COMMAND --help\` prints, except that [shared flags](#shared-flags) are described once, at the end.
Every command also takes \`-h, --help\` and \`-q, --quiet\`. As a FILE, \`-\` means standard input. So does no FILE, except for \`collect\`.
[Guarantees](guarantees.md) has the exit statuses.
\`npm run docs\` regenerates this page.
`;

/** A flag is shared if this many commands describe it in the same words. */
const SHARED_BY = 3;

const withDescendants = (command: Command): Command[] => [
  command,
  ...command.commands.flatMap(withDescendants),
];
const optionsOf = ({ options }: Command): Option[] => options.filter(({ hidden }) => !hidden);
const wordsOf = (option: Option): string => `${option.flags} ${new Help().optionDescription(option)}`;

/** One name has at most one shared meaning, so that a list of names is never ambiguous. */
function sharedOptions(commands: readonly Command[]): Option[] {
  const all = commands.flatMap(optionsOf);
  const isCommon = (option: Option): boolean =>
    all.filter((other) => wordsOf(other) === wordsOf(option)).length >= SHARED_BY;
  return all
    .filter(isCommon)
    .filter((option, index, common) => common.findIndex(({ long }) => long === option.long) === index);
}

/** The command's help, with only these options. */
function helpOf(command: Command, options: Option[]): string {
  let text = "";
  const writeOut = (more: string): void => {
    text += more;
  };
  // A group's commands each have a section of their own.
  const visibleCommands = (each: Command): Command[] => (each.parent ? [] : new Help().visibleCommands(each));
  command
    .configureHelp({ visibleOptions: () => options, visibleCommands })
    .configureOutput({ writeOut, getOutHelpWidth: () => 100, getOutHasColors: () => false })
    .outputHelp();
  return text.replace(/; - (or no FILE )?means standard input/, "");
}

const block = (title: string, text: string): string => `## ${title}\n\n\`\`\`text\n${text}\`\`\`\n`;

function commandSection(command: Command, shared: readonly Option[]): string {
  const isShared = (option: Option): boolean => shared.map(wordsOf).includes(wordsOf(option));
  const own = optionsOf(command).filter((option) => !isShared(option));
  const names = optionsOf(command)
    .filter((option) => isShared(option) && option.long !== "--quiet")
    .map(({ short, long }) => `\`${short ?? long}\``);
  const others = names.length > 0 ? `\n[Shared flags](#shared-flags): ${names.join(", ")}\n` : "";
  return block(pathOf(command), helpOf(command, own)) + others;
}

function sharedSection(shared: Option[]): string {
  return block("Shared flags", helpOf(new Command(), shared).replace(/^Usage:.*\n\n/, ""));
}

const commands = withDescendants(await createProgram());
const shared = sharedOptions(commands);
const sections = [
  INTRODUCTION,
  ...commands.map((each) => commandSection(each, shared)),
  sharedSection(shared),
];
writeFileSync(process.argv[2] ?? new URL("../docs/commands.md", import.meta.url), sections.join("\n"));
