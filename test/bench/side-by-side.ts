// The `peers` mode. Each round runs every system on fresh data, and a ratio is only ever taken within a round.
import type { Driver } from './load/driver.ts';
import { startBullmq, startRestate } from './peers/systems.ts';
import { type FullLoad, fullLoad, LIGHT_RATE, latencyAt, totalOf, warmUp } from './phases.ts';
import { startTogether, startUp } from './quadrille.ts';
import { figure, printTable, progress, spread } from './report.ts';
import { Sandbox } from './sandbox.ts';
import type { Settings } from './settings.ts';

export const SYSTEMS = { quadrille: startUp, bullmq: startBullmq, restate: startRestate, together: startTogether };
export type SystemName = keyof typeof SYSTEMS;

const TITLES: Record<SystemName, string> = {
  quadrille: 'quadrille up',
  together: 'quadrille run, one process',
  bullmq: 'BullMQ, appendfsync always',
  restate: 'Restate',
};

async function measure(driver: Driver, { seconds }: Settings) {
  const rate = await warmUp(driver, seconds.warmUp);
  const latency = await latencyAt(driver, LIGHT_RATE, seconds.latency);
  // Systems like different widths, so each is credited with the better of two.
  const narrow = await fullLoad(driver, rate * seconds.load, 64);
  const wide = await fullLoad(driver, narrow.perSecond * seconds.load, 256);
  await driver.audit();
  const best = narrow.perSecond > wide.perSecond ? narrow : wide;
  const higher = (read: (load: FullLoad) => number) => Math.max(read(narrow), read(wide));
  return {
    'Bookings/s': best.perSecond,
    [`p50 ms at ${LIGHT_RATE}/s`]: latency.p50,
    'p99 ms': latency.p99,
    'CPU µs a booking': totalOf(best, 'cpu'),
    'Peak RSS MiB': higher((load) => totalOf(load, 'peakRss')),
    'PSS MiB': higher((load) => totalOf(load, 'pss')),
  } as Record<string, number>;
}

export async function sideBySide(names: SystemName[], settings: Settings) {
  const systems = names.map((name) => ({ name, runs: [] as Record<string, number>[] }));
  for (let round = 0; round < settings.rounds; round++) {
    // The order rotates, so that no system always follows the same one.
    const first = round % systems.length;
    for (const { name, runs } of [...systems.slice(first), ...systems.slice(0, first)]) {
      const run = await Sandbox.use(async (sandbox) => measure(await SYSTEMS[name](sandbox, settings), settings));
      runs.push(run);
      const figures = Object.entries(run).map(([column, value]) => `${figure(value)} ${column}`);
      progress(`Round ${round + 1}, ${name}: ${figures.join(', ')}`);
    }
  }

  const columns = Object.keys(systems[0]?.runs[0] ?? {});
  const cells = (runs: Record<string, number>[], divisors: Record<string, number>[] = []) =>
    columns.map((column) => spread(runs.map((run, round) => Number(run[column]) / (divisors[round]?.[column] ?? 1))));
  printTable(
    `Median (range) of ${settings.rounds}; every run passed its audit`,
    ['System', ...columns],
    systems.map(({ name, runs }) => [TITLES[name], ...cells(runs)]),
  );

  const peers = systems.filter(({ name }) => name === 'bullmq' || name === 'restate');
  const ratios = systems
    .filter((system) => !peers.includes(system))
    .flatMap((ours) => peers.map((peer) => [`${TITLES[ours.name]} ÷ ${peer.name}`, ...cells(ours.runs, peer.runs)]));
  if (ratios.length > 0) printTable('Ratios within each round', ['Ratio', ...columns], ratios);
}
