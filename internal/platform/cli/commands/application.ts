import type { Command } from 'commander';
import { UserError } from '../../../runtime/api/errors.ts';
import type { Cli } from '../program.ts';

/** Comes last, so that a clash with one of the platform's commands is found here. */
export function addApplication({ program, app, settings }: Cli): void {
  program.commandsGroup('Application:');
  function addTo(parent: Command, usage: string): Command {
    const [name] = usage.split(' ');
    if (parent.commands.some((command) => command.name() === name)) {
      throw new UserError(`${app.name}: there is already a command named "${name}". Give yours another name.`);
    }
    return parent.command(usage);
  }
  const groups = new Map<string, Command>();
  for (const { usage, description, flags = {}, run } of app.commands ?? []) {
    // In `keys add <name>`, the first word is a group of commands.
    const [, group, own = usage] = /^(\S+) ([a-z].*)$/.exec(usage) ?? [];
    if (group && !groups.has(group)) groups.set(group, addTo(program, group));
    const parent = groups.get(group ?? '') ?? program;
    const command = addTo(parent, own).description(description);
    if (group) parent.description(parent.commands.map((it) => `${group} ${it.name()}`).join(', '));
    for (const [flag, help] of Object.entries(flags)) command.option(flag, help);
    command.action(async () => run(command.args, command.opts(), settings()));
  }
}
