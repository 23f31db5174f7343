import { type Cli, JSON_FLAG, repeated } from '../program.ts';

export function addDeploying({ program, settings, app }: Cli): void {
  program.commandsGroup('Deploying:');

  const STORE_FLAG = ['--store <service=dir>', "a service's own data folder; may be repeated", repeated] as const;

  program
    .command('backup <dest>')
    .description('copy every store as of one moment into a new folder, whether or not the services run')
    .option(...STORE_FLAG)
    .option('--without <service>', 'leave out an optional or rebuildable service; may be repeated', repeated)
    .action(async (dest, options) => (await import('../../backup/backup.ts')).backup(dest, options, settings()));

  program
    .command('restore <src>')
    .description('check a backup and put it into the data folder of a stopped system')
    .option(...STORE_FLAG)
    .option('--force', 'set aside the data that is there')
    .option('--clear-broker', "delete this cell's streams from the broker at NATS_URL")
    .action(async (src, options) => (await import('../../backup/restore.ts')).restore(src, options, settings()));

  program
    .command('cluster')
    .description('run three brokers as a cluster on this machine, from --nats-port upwards')
    .action(async () => (await import('../cluster.ts')).runCluster(settings()));

  const permissions = program
    .command('permissions')
    .description("print each service's NATS user, with the least permissions it needs, for nats-server to include")
    .argument('[module...]', 'modules with services of your own')
    .option('--ambassador <name:on:emits>', 'add one for an ambassador, with commas between subjects', repeated)
    .option('--with-client', 'add the user "client", for programs that use quadrille/client')
    .option(...JSON_FLAG)
    .action(async (modules, options) =>
      (await import('../permissions.ts')).printPermissions(modules, { ...options, clients: options }, settings()),
    );
  for (const { name } of app.clients ?? []) {
    permissions.option(`--${name} <id>`, `add a user for this ${name}; may be repeated`, repeated);
  }
}
