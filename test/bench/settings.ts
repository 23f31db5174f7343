import { resolve } from 'node:path';
import { Command, InvalidArgumentError } from 'commander';
import { repoPath } from '../support/node.ts';
import { DRONES } from './load/city.ts';

export interface Settings {
  quick?: boolean;
  rounds: number;
  drones: number;
  stored: number;
  backlog: number;
  bin: string;
  nodeOptions: string;
  profile?: string;
  together?: boolean;
  steps?: boolean;
  baseline?: string;
  /** How long each phase lasts. */
  seconds: { warmUp: number; latency: number; load: number };
}

export function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above zero.');
  return Number(text);
}

const path = (text: string) => resolve(text);

export const program = new Command('bench')
  .description('Benchmarks the built product. Needs Linux and an otherwise idle machine.')
  .configureHelp({ showGlobalOptions: true })
  .option('--quick', 'shorter phases and one round')
  .option('--rounds <n>', 'interleaved rounds of a comparison (default: 3)', count)
  .option('--drones <n>', 'size of the generated fleet', count, DRONES)
  .option('--stored <n>', 'deliveries stored for `limits stored` and `failover`', count, 1_000_000)
  .option('--backlog <n>', 'requests waiting for `limits backlog`', count, 500_000)
  .option('--bin <file>', 'the build to measure', path, repoPath('dist/cmd/quadrille.js'))
  .option('--baseline <file>', '`peers`: another build to run in each round', path)
  .option('--steps', "default mode and `counts`: the peers' three steps, in place of the drone booking")
  .option('--node-options <flags>', "NODE_OPTIONS for Quadrille's processes", '')
  .option('--together', 'default mode: all services in one `quadrille run` process')
  .option('--profile <folder>', 'default mode: write and summarise a CPU profile of each process at full load', path);

export function readSettings(): Settings {
  const flags = program.opts<Omit<Settings, 'seconds'>>();
  const seconds = flags.quick ? { warmUp: 4, latency: 4, load: 2 } : { warmUp: 6, latency: 8, load: 4 };
  return { ...flags, rounds: flags.rounds ?? (flags.quick ? 1 : 3), seconds };
}
