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
    if (option.value.includes('subject')) ambassador.option(flag, helpOf(option), repeated);
    else ambassador.option(flag, helpOf(option));
  }

  const sending = (usage: string, description: string) =>
    program
      .command(usage)
      .description(`${description}; the JSON may also be a file, or - for standard input`)
      .option('--owner <id>', 'act as this owner, and not as an operator')
      .option('--idempotency-key <key>', 'a repeat with the same key has no effect');

  sending('call <service> <name> [json]', "call a service's query or command, and print the answer").action(
    async (service, name, json = '{}', flags) =>
      (await import('../call.ts')).callService(service, name, json, flags, settings()),
  );

  sending('publish <type> [json]', 'check an external event against its schema, and publish it')
    .option('--with <module>', 'also look for the event in this module; may be repeated', repeated)
    .action(async (type, json, flags) => (await import('../publish.ts')).publish(type, json, flags, settings()));
}
