// How much of its rate Quadrille keeps as it grows.
import type { Driver } from '../load/driver.ts';
import { type FullLoad, fullLoad, settle, warmUp } from '../phases.ts';
import { startUp } from '../quadrille.ts';
import { figure, printTable, progress, spread } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

const FILL_STEP = 50_000;

/** Both systems stay up and take turns, because a machine's speed drifts over minutes. */
const againstBase = (title: string, settings: Settings, startGrown: (sandbox: Sandbox) => Promise<Driver>) =>
  Sandbox.use(async (grownSandbox) => {
    const grown = await startGrown(grownSandbox);
    await warmUp(grown, settings.seconds.warmUp);
    await Sandbox.use(async (baseSandbox) => {
      const base = await startUp(baseSandbox, settings);
      const count = (await warmUp(base, settings.seconds.warmUp)) * settings.seconds.load;
      const [baseRuns, grownRuns]: [FullLoad[], FullLoad[]] = [[], []];
      while (baseRuns.length < settings.rounds) {
        baseRuns.push(await fullLoad(base, count));
        await settle(baseSandbox);
        grownRuns.push(await fullLoad(grown, count));
        await settle(grownSandbox);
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
  });

export const fleet = (settings: Settings) =>
  againstBase(`With ${figure(10 * settings.drones)} drones`, settings, (sandbox) =>
    startUp(sandbox, { ...settings, drones: 10 * settings.drones }),
  );

export const stored = (settings: Settings) =>
  againstBase(`With ${figure(settings.stored)} deliveries stored`, settings, async (sandbox) => {
    const driver = await startUp(sandbox, settings);
    while (driver.sent < settings.stored) {
      const { perSecond } = await driver.book(Math.min(FILL_STEP, settings.stored - driver.sent));
      progress(`${figure(driver.sent)} stored, at ${figure(perSecond)} a second`);
    }
    return driver;
  });
