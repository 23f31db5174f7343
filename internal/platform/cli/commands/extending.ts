import { OPTIONS } from '../../ambassador/options.ts';
import { flagOf, helpOf } from '../../config/settings.ts';
import { type Cli, repeated } from '../program.ts';

export function addExtending({ program, settings }: Cli): void {
  program.commandsGroup('Extending:');

  program
    .command('init <dir>')
    .description('make a TypeScript project with a small working application')
    .option('--example <name>', 'the application to start from: starter or shop', 'starter')
    .action(async (dir, { example }) => (await import('../../init/init.ts')).init(dir, example, settings().defaultApp));

  const ambassador = program
    .command('ambassador')
    .description('join an HTTP service to the flow')
    .action(async (flags) => (await import('../ambassador.ts')).runAmbassador(flags, settings()));
  for (const [name, option] of Object.entries(OPTIONS)) {
    const flag = `${flagOf(name)} ${option.value}`;
    if (option.value === '<subject>') ambassador.option(flag, helpOf(option), repeated);
    else ambassador.option(flag, helpOf(option));
  }

  program
    .command('call <service> <name> [json]')
    .description("call a service's query or command, and print the answer")
    .action(async (service, name, json = '{}') =>
      (await import('../call.ts')).callService(service, name, json, settings()),
    );
}
