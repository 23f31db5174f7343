// The `wide` mode: everything but plain booking, on one system, and measured against plain booking on that system.
import { now } from '../load/clock.ts';
import { warmUp } from '../phases.ts';
import { figure, printTable, progress } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { application } from './application.ts';
import { natsPub, natsReq, plainBooking } from './booking.ts';
import { openConsole } from './console.ts';
import { cancel, lists, reads, reschedule } from './deliveries.ts';
import { gated } from './gates.ts';
import { cli, restarts } from './operating.ts';
import { ambassador, replay, webhooks } from './outbound.ts';
import type { Result } from './pace.ts';
import { startRig } from './rig.ts';
import { streams } from './streams.ts';
import { fullFleet, onePackage, sameMinute } from './unkind.ts';

/** Restarts come last, as they undo the warm-up. */
export const SCENARIOS = {
  pub: natsPub,
  req: natsReq,
  reads,
  lists,
  cancel,
  reschedule,
  streams,
  webhooks,
  'same-minute': sameMinute,
  'one-package': onePackage,
  console: openConsole,
  cli,
  ambassador,
  replay,
  gated,
  application,
  'full-fleet': fullFleet,
  restarts,
};

export const wide = (names: (keyof typeof SCENARIOS)[], settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const rig = await startRig(sandbox, settings);
    await warmUp(rig.driver, settings.seconds.warmUp);
    const plain = await plainBooking(rig);
    const rows = [plain];
    for (const name of names) {
      const start = now();
      rows.push(...(await SCENARIOS[name](rig)));
      await rig.driver.audit();
      progress(`${name} took ${figure((now() - start) / 1000)} s`);
    }

    const [, latency, rate] = plain;
    const cells = ({ size, value, unit, base = (unit === 'ms' ? latency : rate).value }: Result) => [
      size,
      `${figure(value)} ${unit}`,
      base === null ? '' : value / base,
    ];
    printTable(
      'Median times and rates; × compares with booking by HTTP, or after "…" with the last full name. Every result was checked',
      ['Operation', 'Small', 'Result', '×', 'Large', 'Result', '×'],
      rows.map(([operation, small, large]) => [operation, ...cells(small), ...cells(large)]),
    );
  });
