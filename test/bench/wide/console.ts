// What open consoles take from booking. Runs with and without them take turns, as a machine's speed drifts.
import { fullLoad } from '../phases.ts';
import { median } from '../report.ts';
import { bookAhead } from './booking.ts';
import { type Result, type Row, type Scenario, times } from './pace.ts';
import { DRONE_PAGE, views } from './views.ts';

const CONSOLES = [1, 10];

export const openConsole: Scenario = async (rig) => {
  const { driver, sandbox, settings } = rig;
  const [[id = ''], view] = [await bookAhead(rig, 1), views(rig)];
  let page = 0;
  const screens = {
    fleet: () => view.drones((page++ % Math.ceil(settings.drones / DRONE_PAGE)) * DRONE_PAGE),
    'a delivery': () => Promise.all([view.delivery(id), view.trace(id)]),
  };
  // Two seconds hold one whole cycle of a console's requests.
  const count = (await driver.book(2000)).perSecond * (settings.quick ? 1 : 2);

  async function rateWith(consoles: number, refresh = async (): Promise<unknown> => null) {
    const [timers, asked] = [[] as NodeJS.Timeout[], [] as Promise<unknown>[]];
    function poll(request: () => Promise<unknown>, every: number, phase: number) {
      const ask = () => {
        asked.push(request().catch(sandbox.fail));
        timers.push(setTimeout(ask, every));
      };
      timers.push(setTimeout(ask, every * phase));
    }
    const open = () => {
      for (const n of times(consoles)) {
        poll(view.status, 2000, n / consoles);
        poll(refresh, 1000, n / consoles);
      }
    };
    const { perSecond } = await fullLoad(driver, count, 256, open).finally(() => timers.forEach(clearTimeout));
    await Promise.all(asked);
    return perSecond;
  }

  const closed: number[] = [];
  const cases = Object.entries(screens).flatMap(([screen, refresh]) =>
    CONSOLES.map((consoles) => ({ screen, refresh, consoles, rates: [] as number[] })),
  );
  const turns = [{ consoles: 0, refresh: undefined, rates: closed }, ...cases];
  for (const round of times(settings.rounds)) {
    for (const { consoles, refresh, rates } of round % 2 ? turns.toReversed() : turns) {
      rates.push(await rateWith(consoles, refresh));
    }
  }
  const resultOf = ({ consoles, rates }: (typeof cases)[number]): Result => ({
    size: `${consoles} open`,
    value: median(rates),
    unit: '/s',
    base: median(closed),
  });
  return Object.keys(screens).map((screen) => {
    const results = cases.filter((each) => each.screen === screen).map(resultOf);
    return [`Book with consoles on ${screen}`, ...results] as Row;
  });
};
