// The default mode: Quadrille by itself, with the cost of each process.
import { fullLoad, LIGHT_RATE, latencyAt, totalOf, warmUp } from './phases.ts';
import { profiler } from './profile.ts';
import { startTogether, startUp, workloadOf } from './quadrille.ts';
import { printTable } from './report.ts';
import { Sandbox } from './sandbox.ts';
import type { Settings } from './settings.ts';

export const alone = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const { seconds } = settings;
    const profile = settings.profile ? profiler(sandbox, settings.profile) : undefined;
    const nodeOptions = `${settings.nodeOptions} ${profile?.nodeOption ?? ''}`;
    const start = settings.together ? startTogether : startUp;
    const driver = await start(sandbox, { ...settings, nodeOptions }, workloadOf(settings));

    const rate = await warmUp(driver, seconds.warmUp);
    const latency = await latencyAt(driver, LIGHT_RATE, seconds.latency);
    const load = await fullLoad(driver, rate * seconds.load * (settings.quick ? 2 : 3), 256, profile?.start);
    await profile?.finish();
    await driver.audit();

    printTable(
      `${settings.steps ? 'The three steps' : `With ${settings.drones} drones`}; all ${driver.sent} requests were scheduled exactly once`,
      ['Bookings/s', `p50 ms at ${LIGHT_RATE}/s`, 'p99 ms', 'Cores busy', 'Cores lost to other work'],
      [[load.perSecond, latency.p50, latency.p99, load.busyCores, load.otherCores]],
    );
    printTable(
      'At full load',
      ['Process', 'CPU µs a booking', 'Peak RSS MiB', 'PSS MiB'],
      [
        ...load.processes.map(({ name, cpu, peakRss, pss }) => [name, cpu, peakRss, pss]),
        ['all', totalOf(load, 'cpu'), totalOf(load, 'peakRss'), totalOf(load, 'pss')],
        ['load driver', load.driverCpu],
      ],
    );
  });
