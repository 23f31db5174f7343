import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { Argument } from 'commander';
import { alone } from './alone.ts';
import { counts } from './counts/counts.ts';
import { type DispatchOptions, dispatch } from './dispatch/dispatch.ts';
import { FAILOVER } from './failover.ts';
import { backlog } from './limits/backlog.ts';
import { broker } from './limits/broker.ts';
import { cells } from './limits/cells.ts';
import { disk } from './limits/disk.ts';
import { idle } from './limits/idle.ts';
import { rebuild } from './limits/rebuild.ts';
import { fleet, stored } from './limits/scale.ts';
import { startup } from './limits/startup.ts';
import { installPeers } from './peers/install.ts';
import { hasNetwork, rerunWithoutNetwork } from './peers/isolate.ts';
import { NATS_SERVER } from './quadrille.ts';
import { Sandbox } from './sandbox.ts';
import { count, program, readSettings } from './settings.ts';
import { SYSTEMS, type SystemName, sideBySide } from './side-by-side.ts';
import { SCENARIOS, wide } from './wide/wide.ts';

const LIMITS = { startup, idle, disk, broker, fleet, backlog, stored, cells, rebuild };

const someOf = (table: object) =>
  new Argument('[names...]', 'which to run').choices(Object.keys(table)).default(Object.keys(table), 'all');

function begin() {
  const settings = readSettings();
  if (!existsSync(settings.bin)) program.error(`${settings.bin} does not exist: run \`make build\`.`);
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const nats = execFileSync(NATS_SERVER, ['--version'], { encoding: 'utf8' }).trim();
  console.log(`${machine}; Node ${process.version}; ${nats}`);
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => Sandbox.closeAll().then(() => process.exit(1)));
  // A reader that has had enough, such as `head`, must not end the run before its processes are stopped.
  process.stdout.on('error', () => {});
  return settings;
}

program
  .command('alone', { isDefault: true })
  .description('rate, latency, and the cost of each process (the default)')
  .action(() => alone(begin()));

program
  .command('peers')
  .description('side by side with BullMQ and Restate, all on this Node; reads REDIS_BIN')
  .addArgument(someOf(SYSTEMS))
  .action(async (names: SystemName[]) => {
    await installPeers();
    if (hasNetwork()) return rerunWithoutNetwork();
    await sideBySide(names, begin());
  });

program
  .command('counts')
  .description('SQL statements, pages, syncs, messages and bytes for one booking in each process; needs strace')
  .action(() => counts(begin()));

program
  .command('failover')
  .description('rate and latency with --failover, and the time for a new copy to catch up')
  .addArgument(someOf(FAILOVER))
  .action(async (names: (keyof typeof FAILOVER)[]) => {
    const settings = begin();
    for (const name of names) await FAILOVER[name](settings);
  });

program
  .command('limits')
  .description('start-up, memory, disk, scale, and what the broker alone can carry')
  .addArgument(someOf(LIMITS))
  .action(async (names: (keyof typeof LIMITS)[]) => {
    const settings = begin();
    for (const name of names) await LIMITS[name](settings);
  });

program
  .command('wide')
  .description('every other operation, small and large, against plain booking')
  .addArgument(someOf(SCENARIOS))
  .action((names: (keyof typeof SCENARIOS)[]) => wide(names, begin()));

program
  .command('dispatch')
  .description('how many orders the planner serves, and the rate with a full fleet and with no-fly zones')
  .option('--seed <n>', 'of the first day', count, 1001)
  .option('--days <n>', 'days of each kind (default: 20)', count)
  .action((options: DispatchOptions) => dispatch(begin(), options));

await program.parseAsync().catch((error) => {
  console.error(error);
  process.exit(1);
});
