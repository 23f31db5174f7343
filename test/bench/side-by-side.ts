// The `peers` mode. Each round runs every system on fresh data, and a ratio is only ever taken within a round.
import { disk } from './limits/disk.ts';
import type { Driver } from './load/driver.ts';
import { peerVersions } from './peers/install.ts';
import { startBullmq, startRestate } from './peers/systems.ts';
import { fullLoad, LIGHT_RATE, latencyAt, totalOf, warmUp } from './phases.ts';
import { startUp, THREE_STEPS } from './quadrille.ts';
import { progress } from './report.ts';
import { type Figures, interleave, printRounds } from './rounds.ts';
import type { Sandbox } from './sandbox.ts';
import type { Settings } from './settings.ts';

interface System {
  title: string;
  start(sandbox: Sandbox, settings: Settings): Promise<Driver>;
  /** Why it cannot run, if so. */
  lacks?(settings: Settings): string | false;
}

export const SYSTEMS = {
  drones: { title: 'The drone booking', start: startUp },
  steps: { title: 'The three steps', start: (sandbox, settings) => startUp(sandbox, settings, THREE_STEPS) },
  baseline: {
    title: 'The other build',
    start: (sandbox, settings) => startUp(sandbox, { ...settings, bin: settings.baseline ?? '' }),
    lacks: ({ baseline }) => !baseline && '--baseline names no build',
  },
  bullmq: { title: 'BullMQ', start: startBullmq },
  restate: {
    title: 'Restate',
    start: startRestate,
    lacks: () => Number.parseInt(process.versions.node, 10) < 22 && 'its SDK needs Node 22',
  },
} satisfies Record<string, System>;

export type SystemName = keyof typeof SYSTEMS;

const RATIOS: [SystemName, SystemName][] = [
  ['steps', 'bullmq'],
  ['steps', 'restate'],
  ['drones', 'bullmq'],
  ['drones', 'restate'],
  ['drones', 'baseline'],
];

async function measure(name: SystemName, driver: Driver, { seconds }: Settings): Promise<Figures> {
  const rate = await warmUp(driver, seconds.warmUp);
  // Systems like different widths, so each is credited with the better of two.
  const narrow = await fullLoad(driver, rate * seconds.load, 64);
  const wide = await fullLoad(driver, narrow.perSecond * seconds.load, 256);
  const best = narrow.perSecond > wide.perSecond ? narrow : wide;
  const half = name === 'drones' ? await latencyAt(driver, best.perSecond / 2, seconds.load) : undefined;
  const light = name === 'baseline' ? undefined : await latencyAt(driver, LIGHT_RATE, seconds.latency);
  await driver.audit();
  return {
    'Bookings/s': best.perSecond,
    [`p50 ms at ${LIGHT_RATE}/s`]: light?.p50,
    [`p99 ms at ${LIGHT_RATE}/s`]: light?.p99,
    'p99 ms at half of peak': half?.p99,
    'CPU µs a booking': totalOf(best, 'cpu'),
    'Peak RSS MiB': Math.max(totalOf(narrow, 'peakRss'), totalOf(wide, 'peakRss')),
    'PSS MiB': Math.max(totalOf(narrow, 'pss'), totalOf(wide, 'pss')),
  };
}

export async function sideBySide(wanted: SystemName[], settings: Settings) {
  const systems: Record<SystemName, System> = SYSTEMS;
  const names = wanted.filter((name) => {
    const reason = systems[name].lacks?.(settings);
    if (reason) progress(`${systems[name].title} is left out: ${reason}.`);
    return !reason;
  });
  console.log(peerVersions(names));
  const runs = await interleave(names, settings.rounds, async (name, sandbox) =>
    measure(name, await systems[name].start(sandbox, settings), settings),
  );
  printRounds(runs, (name) => systems[name].title, RATIOS);
  // Sizes hardly vary, so one run is enough.
  if (names.includes('drones')) await disk(settings);
}
