import type { Command } from "commander";

/** Makes `parent`, which comes from `define`, a command that only holds others. */
export function withSubcommands(parent: Command, children: readonly Command[]): Command {
  for (const child of children) parent.addCommand(child);
  return parent
    .enablePositionalOptions()
    .helpCommand("help [COMMAND]", "show a command's help")
    .hook("preSubcommand", (_parent, child) => {
      if (parent.opts().quiet) child.setOptionValue("quiet", true);
    });
}
