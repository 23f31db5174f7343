// How much of its rate Quadrille keeps as it grows.
import type { Driver } from '../load/driver.ts';
import { type FullLoad, fill, fullLoad, settle, warmUp } from '../phases.ts';
import { startUp } from '../quadrille.ts';
import { figure, printTable, spread } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { bookByHttp, daysAhead } from '../wide/booking.ts';
import { timeExport, timeLookUps } from '../wide/look-ups.ts';
import { startRig } from '../wide/rig.ts';
import { timeViews } from '../wide/views.ts';

/** Both systems stay up and take turns, because a machine's speed drifts over minutes. */
async function againstBase(title: string, settings: Settings, grown: Driver) {
  await warmUp(grown, settings.seconds.warmUp);
  await Sandbox.use(async (baseSandbox) => {
    const base = await startUp(baseSandbox, settings);
    const count = (await warmUp(base, settings.seconds.warmUp)) * settings.seconds.load;
    const [baseRuns, grownRuns]: [FullLoad[], FullLoad[]] = [[], []];
    while (baseRuns.length < settings.rounds) {
      baseRuns.push(await fullLoad(base, count));
      await settle(baseSandbox);
      grownRuns.push(await fullLoad(grown, count));
      await settle(grown.sandbox);
    }
    await base.audit();
    await grown.audit();

    const row = (name: string, read: (run: FullLoad) => number) => [
      name,
      spread(baseRuns.map(read)),
      spread(grownRuns.map(read)),
      spread(grownRuns.map((run, round) => (100 * read(run)) / read(baseRuns[round] as FullLoad))),
    ];
    const cpuRows = baseSandbox
      .processes()
      .filter(({ name }) => name !== 'supervisor' && name !== 'watchdog')
      .map(({ name }) => row(`${name}, CPU µs`, (run) => run.processes.find((each) => each.name === name)?.cpu ?? 0));
    printTable(title, ['', 'Base', 'Grown', '% of base'], [row('Bookings/s', (run) => run.perSecond), ...cpuRows]);
  });
}

export const fleet = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const drones = 10 * settings.drones;
    await againstBase(`With ${figure(drones)} drones`, settings, await startUp(sandbox, { ...settings, drones }));
  });

export const stored = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const rig = await startRig(sandbox, settings);
    const { driver } = rig;
    // The busiest owner has the most deliveries for a filter to look through.
    const change = () => ({ ownerId: 'owner-0', pickupTime: daysAhead(30), deadline: null });
    const { ids: oldest } = await bookByHttp(rig, { count: 50, width: 1 }, { change });
    await fill(driver, settings.stored);
    await againstBase(`With ${figure(settings.stored)} deliveries stored`, settings, driver);
    await timeLookUps(rig, oldest[0] ?? '');
    await timeExport(rig);
    await timeViews(rig, oldest);
  });
