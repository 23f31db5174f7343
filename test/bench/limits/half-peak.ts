import { fullLoad, latencyAt, warmUp } from '../phases.ts';
import { startUp } from '../quadrille.ts';
import { printTable, spread } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

export const halfPeak = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const { seconds, rounds } = settings;
    const driver = await startUp(sandbox, settings);
    const peak = (await fullLoad(driver, (await warmUp(driver, seconds.warmUp)) * seconds.load)).perSecond;
    const runs = [];
    while (runs.length < rounds) runs.push(await latencyAt(driver, peak / 2, seconds.load));
    await driver.audit();
    const [p50, p99, max] = [runs.map((run) => run.p50), runs.map((run) => run.p99), runs.map((run) => run.max)];
    printTable(
      'POST to scheduled, at half of the peak rate',
      ['Peak bookings/s', 'Offered', 'p50 ms', 'p99 ms', 'Slowest ms'],
      [[peak, peak / 2, spread(p50), spread(p99), spread(max)]],
    );
  });
