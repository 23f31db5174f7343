import { type Cli, JSON_FLAG, repeated } from '../program.ts';

export function addOperating({ program, settings }: Cli): void {
  program.commandsGroup('Operating:');

  const letters = () => import('../dead-letters.ts');
  const deadletters = program.command('deadletters').description('list, show, replay or drop dead letters');

  deadletters
    .command('list', { isDefault: true })
    .description('list them, newest first')
    .option('--service <name>', "only this service's")
    .option('--cause <cause>', 'only those of this cause, as "groups" prints it')
    .option('--replaying', 'those that are being replayed')
    .option('--limit <n>', 'at most this many (default: 100)')
    .option('--cursor <id>', 'go on from an earlier page')
    .option(...JSON_FLAG)
    .action(async (options) => (await letters()).listLetters(options, settings()));

  deadletters
    .command('groups')
    .description('count them by service and cause')
    .option(...JSON_FLAG)
    .action(async (options) => (await letters()).groupLetters(options, settings()));

  deadletters
    .command('show <id>')
    .description('show one, with its payload')
    .option(...JSON_FLAG)
    .action(async (id, options) => (await letters()).showLetter(id, options, settings()));

  for (const action of ['replay', 'drop'] as const) {
    const command = deadletters
      .command(`${action} [id...]`)
      .description(action === 'replay' ? 'have their own service handle them again' : 'drop them for good')
      .option('--service <name>', "all of this service's")
      .option('--cause <cause>', 'all of this cause, as "groups" prints it')
      .option('--all', 'all there are')
      .option('--count <n>', 'do nothing unless exactly this many match')
      .option(...JSON_FLAG)
      .action(async (ids, options) => (await letters()).settleLetters(action, ids, options, settings()));
    if (action === 'replay') command.option('--edit <file>', 'replay with this data instead');
  }

  const keyCommands = () => import('../keys.ts');
  const keys = program.command('keys').description('add, list or revoke API keys');

  keys
    .command('add')
    .description('print a new key; once there is one, the gateway requires keys for good')
    .option('--owner <id>', 'for one owner')
    .option('--operator', 'for an operator')
    .action(async (options) => (await keyCommands()).addKey(options, settings()));

  keys
    .command('list')
    .description('list them')
    .option(...JSON_FLAG)
    .action(async (options) => (await keyCommands()).listKeys(options, settings()));

  keys
    .command('revoke <key>')
    .description('revoke one, by its id or the key itself')
    .action(async (key) => (await keyCommands()).revokeKey(key, settings()));

  program
    .command('promote <service>')
    .summary('under --failover, make a blocked copy the active one')
    .description(
      'make a blocked copy the active one, when the last active copy is gone for good. Any work that its store ' +
        'lacks is lost, even if that other copy returns',
    )
    .option('--copy <id>', 'this copy, as "status" lists it (default: the one with the newest store)')
    .action(async (name, options) => (await import('../promote.ts')).promoteCopy(name, options, settings()));

  program
    .command('retire <service>')
    .description("remove a stopped service's consumers")
    .action(async (name) => (await import('../retire.ts')).retireService(name, settings()));

  program
    .command('rebuild <service>')
    .description("make a service's tables again from the events that it has handled")
    .option('--with <module>', 'the module that has the service (default: the one that it last ran from)', repeated)
    .option('--skip <id>', 'leave out the event with this id; may be repeated', repeated)
    .action(async (name, options) => (await import('../rebuild.ts')).rebuildService(name, options, settings()));
}
