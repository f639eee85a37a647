import { readFileSync } from "node:fs";
import { Command } from "commander";
import { say } from "./terminal/messages.js";

type Loader = () => Promise<{ command(): Command }>;

/** By party. A command's module loads only when it is wanted, which keeps every start quick. */
const PARTIES: Record<string, Record<string, Loader>> = {
  "Randomness server:": {
    keygen: () => import("./commands/keygen.js"),
    rotate: () => import("./commands/rotate.js"),
    eval: () => import("./commands/eval.js"),
    dummies: () => import("./commands/dummies.js"),
  },
  "Client:": {
    encode: () => import("./commands/encode.js"),
    blind: () => import("./commands/blind.js"),
    filter: () => import("./commands/filter.js"),
    client: () => import("./commands/client.js"),
  },
  "Aggregator:": {
    aggregate: () => import("./commands/aggregate.js"),
    collect: () => import("./commands/collect.js"),
  },
  "Oblivious submission and servers:": {
    ohttp: () => import("./commands/ohttp.js"),
    submit: () => import("./commands/submit.js"),
    serve: () => import("./commands/serve.js"),
  },
  "Anyone:": {
    status: () => import("./commands/status.js"),
    trend: () => import("./commands/trend.js"),
    tally: () => import("./commands/tally.js"),
    plan: () => import("./commands/plan.js"),
    inspect: () => import("./commands/inspect.js"),
    sample: () => import("./commands/sample.js"),
    completion: () => import("./commands/completion.js"),
  },
};

const ROUND = `
A whole round:
  star keygen --threshold 1000
  star encode < measurements.ndjson > reports.ndjson
  star rotate
  star aggregate --threshold 1000 reports.ndjson

"star COMMAND --help" shows a command's flags and an example.`;

export function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

/** Commander does not pass settings on to commands that were built apart. */
function applyManners(command: Command): void {
  command.exitOverride().configureOutput({
    outputError(text) {
      const [message, suggestion] = text
        .replace(/^error: /, "")
        // What follows a mistyped flag may be a password.
        .replace(/(unknown option '[^=']*)=.*'/, "$1'")
        .trim()
        .split("\n(");
      say(
        `error: ${message}`,
        `hint: ${suggestion ? `${suggestion.slice(0, -1)} See` : "see"} ${pathOf(command)} --help`,
      );
    },
  });
  for (const child of command.commands) applyManners(child);
}

/** Loads the command that `firstArgument` names, or all of them if it names none, or `completion`, which lists them. */
export async function createProgram(firstArgument?: string): Promise<Command> {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  const program = new Command("star")
    .description(
      "Private threshold aggregation: a collector learns a value only once enough clients have sent it.",
    )
    .version(version)
    .enablePositionalOptions()
    .addHelpText("after", ROUND);

  const all = Object.entries(PARTIES).flatMap(([party, loaders]) =>
    Object.entries(loaders).map(([name, load]) => ({ party, name, load })),
  );
  const named = all.filter(({ name }) => name === firstArgument && name !== "completion");
  const wanted = named.length > 0 || firstArgument === "--version" || firstArgument === "-V" ? named : all;
  for (const { party, load } of wanted) program.addCommand((await load()).command().helpGroup(party));
  program.commandsGroup("Anyone:").helpCommand("help [COMMAND]", "show a command's help");
  applyManners(program);
  return program;
}
