// Shell completion scripts, made from the commander definitions.

import { Argument, type Command, type Option } from "commander";
import { standardOutput } from "../../platform/files/output.js";
import { define } from "../options/common.js";

interface CommandNode {
  /** The words that lead to the command, without `star`. */
  readonly path: readonly string[];
  readonly commands: readonly (readonly [name: string, summary: string])[];
  readonly options: readonly Option[];
  /** The words that its argument can be, if it is not a file. */
  readonly choices: readonly string[];
}

function nodesOf(command: Command, path: readonly string[] = []): CommandNode[] {
  const help = command.createHelp();
  const node = {
    path,
    commands: help
      .visibleCommands(command)
      .map((child) => [child.name(), help.subcommandDescription(child)] as const),
    options: help.visibleOptions(command),
    choices: command.registeredArguments.flatMap(({ argChoices }) => argChoices ?? []),
  };
  return [node, ...command.commands.flatMap((child) => nodesOf(child, [...path, child.name()]))];
}

const flagsOf = ({ short, long }: Option): string[] => [short ?? [], long ?? []].flat();
const wordsOf = ({ commands, choices }: CommandNode): string[] => [
  ...commands.map(([name]) => name),
  ...choices,
];
const takesPath = ({ flags }: Option): boolean => /<(FILE|DIR)>/.test(flags);
const quoted = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
const knownPaths = (nodes: readonly CommandNode[]): string =>
  nodes
    .slice(1)
    .map(({ path }) => quoted(` ${path.join(" ")}`))
    .join("|");
const caseOf = ({ path }: CommandNode): string => quoted(path.map((word) => ` ${word}`).join(""));

function bash(nodes: readonly CommandNode[]): string {
  const branch = (node: CommandNode): string => {
    const values = node.options
      .filter(({ required }) => required)
      .map(
        (option) =>
          `        ${flagsOf(option).join("|")}) ${takesPath(option) ? "return" : `words=${quoted(option.argChoices?.join(" ") ?? "")}; compopt +o default 2>/dev/null`} ;;\n`,
      );
    const otherwise = `[[ $current == -* ]] && words=${quoted(node.options.flatMap(flagsOf).join(" "))} || words=${quoted(wordsOf(node).join(" "))}`;
    return `    ${caseOf(node)})\n      case $previous in\n${values.join("")}        *) ${otherwise} ;;\n      esac ;;\n`;
  };
  return `_star() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} command='' word words=''
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$command $word" in ${knownPaths(nodes)}) command+=" $word" ;; *) break ;; esac
  done
  case $command in
${nodes.map(branch).join("")}  esac
  # shellcheck disable=SC2207  # None of the words holds a space or a wildcard.
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _star star
`;
}

function zsh(nodes: readonly CommandNode[]): string {
  const escaped = (text: string): string => text.replace(/[[\]:\\]/g, "\\$&");
  const specs = (option: Option): string[] => {
    const action = option.argChoices
      ? `(${option.argChoices.join(" ")})`
      : takesPath(option)
        ? "_files"
        : " ";
    return flagsOf(option).map(
      (flag) => `${flag}[${escaped(option.description)}]${option.required ? `:value:${action}` : ""}`,
    );
  };
  const branch = (node: CommandNode): string => {
    const described = node.commands.map(([name, summary]) => `${name}\\:"${escaped(summary)}"`);
    const rest =
      wordsOf(node).length === 0
        ? "*:file:_files"
        : `1:word:((${[...described, ...node.choices].join(" ")}))`;
    return `    ${caseOf(node)}) _arguments \\\n      ${[...node.options.flatMap(specs), rest].map(quoted).join(" \\\n      ")} ;;\n`;
  };
  return `#compdef star
_star() {
  local command=''
  while (( CURRENT > 2 )); do
    case "$command $words[2]" in ${knownPaths(nodes)}) command+=" $words[2]"; shift words; (( CURRENT-- )) ;; *) break ;; esac
  done
  case $command in
${nodes.map(branch).join("")}  esac
}
if [[ $funcstack[1] == _star ]]; then _star "$@"; else compdef _star star; fi
`;
}

function fish(nodes: readonly CommandNode[]): string {
  const lines = nodes.flatMap((node) => {
    const start = `complete -c star -n ${quoted(`__star_at "${node.path.join(" ")}"`)}`;
    const option = (each: Option): string => {
      const names = flagsOf(each).map((flag) =>
        flag.startsWith("--") ? `-l ${flag.slice(2)}` : `-s ${flag.slice(1)}`,
      );
      const value = takesPath(each) ? ["-r", "-F"] : ["-x", `-a ${quoted(each.argChoices?.join(" ") ?? "")}`];
      return [start, ...names, ...(each.required ? value : []), `-d ${quoted(each.description)}`].join(" ");
    };
    return [
      ...node.commands.map(([name, summary]) => `${start} -f -a ${name} -d ${quoted(summary)}`),
      ...node.choices.map((choice) => `${start} -f -a ${choice}`),
      ...node.options.map(option),
    ];
  });
  return `function __star_at
    set -l path
    for word in (commandline -opc)[2..-1]
        contains -- (string join ' ' -- $path $word) ${nodes
          .slice(1)
          .map(({ path }) => quoted(path.join(" ")))
          .join(" ")}; or break
        set -a path $word
    end
    test "$path" = "$argv[1]"
end
${lines.join("\n")}
`;
}

const SHELLS = { bash, zsh, fish };

async function run(shell: keyof typeof SHELLS, _flags: unknown, { parent }: Command): Promise<void> {
  await standardOutput(process.stdout).write(SHELLS[shell](nodesOf(parent as Command)));
}

export function command(): Command {
  return define(
    "completion",
    "print a completion script for a shell",
    "Prints a script that completes commands, flags and their values.",
    'eval "$(star completion bash)"     # in ~/.bashrc\neval "$(star completion zsh)"      # in ~/.zshrc, after compinit\nstar completion fish | source      # in config.fish',
  )
    .addArgument(new Argument("<SHELL>", "the shell").choices(Object.keys(SHELLS)))
    .action(run);
}
