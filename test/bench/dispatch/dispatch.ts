// The `dispatch` mode: how many orders the planner serves, and what its searches cost.
import { bookingFor, deliveryRequest } from '../../../streams/delivery/request.ts';
import { DAY_SHAPES, knownDay } from '../../support/known-day.ts';
import { fleetOf } from '../load/city.ts';
import { bodyOf } from '../load/requests.ts';
import { warmUp } from '../phases.ts';
import { figure, median, printTable, progress, spread, sum } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { bookByHttp, daysAhead } from '../wide/booking.ts';
import { scaled, times } from '../wide/pace.ts';
import { type Rig, startRig } from '../wide/rig.ts';
import { fillHeavyDrones } from '../wide/unkind.ts';
import { bookAll } from './in-process.ts';
import { outsideZones, ZONES, zones } from './zones.ts';

const HOUR = 3_600_000;
const LEAST_SERVED = { urgent: 0.98, all: 0.99 };

export interface DispatchOptions {
  /** Of the first day. */
  seed: number;
  days?: number;
}

const percent = (part: number, whole: number) => `${((100 * part) / whole).toFixed(2)}% (${whole - part} lost)`;

async function served({ seed, days }: Required<DispatchOptions>) {
  const start = new Date('2030-01-01T00:00Z');
  const rows: (string | number)[][] = [];
  for (const [name, shape] of Object.entries(DAY_SHAPES)) {
    const orders: { urgent: boolean; isServed: boolean }[] = [];
    const [moves, longest]: number[][] = [[], []];
    for (const day of times(days)) {
      const { fleet, orders: given } = knownDay(seed + day, shape, start.getTime() + 8 * HOUR);
      const bookings = given.map(({ booking }) => booking);
      const outcome = await bookAll(fleet, bookings, start);
      orders.push(
        ...given.map(({ booking, urgent }) => ({ urgent, isServed: outcome.served.has(booking.deliveryId) })),
      );
      moves.push(outcome.moves);
      longest.push(outcome.longestMs);
    }
    const share = (some: typeof orders) => percent(some.filter(({ isServed }) => isServed).length, some.length);
    const urgent = orders.filter((order) => order.urgent);
    const isBelow = (some: typeof orders, least: number) =>
      some.filter(({ isServed }) => isServed).length < least * some.length;
    if (isBelow(urgent, LEAST_SERVED.urgent) || isBelow(orders, LEAST_SERVED.all)) {
      progress(
        `${name}: too few orders were served. The least is ${100 * LEAST_SERVED.urgent}% of the urgent ones and ${100 * LEAST_SERVED.all}% of all`,
      );
      process.exitCode = 1;
    }
    rows.push([name, share(urgent), share(orders), sum(moves) / orders.length, Math.max(...longest)]);
  }
  printTable(
    `Served on ${days} days of each kind, from seed ${seed}`,
    ['Day', 'Urgent orders', 'All orders', 'Moves for each order', 'Longest order, ms'],
    rows,
  );
}

/** Far more orders for one morning than a small fleet can fly, so that most of them search in vain. */
async function overloaded({ quick }: Settings) {
  const start = new Date();
  const bookings = times(quick ? 1000 : 4000).map((n) => {
    const request = JSON.parse(bodyOf(n));
    const pickup = start.getTime() + HOUR + (n % 97) * 60_000;
    const window = { pickupTime: pickup, deadline: n % 3 > 0 ? pickup + HOUR * (n % 3) : null };
    return bookingFor(`${n}`, deliveryRequest.parse({ ...request, ...outsideZones(request), ...window }));
  });
  const city = fleetOf(480);
  const small = { ...city, drones: city.drones.filter((_, i) => i % 11 === 0) };
  const rows: (string | number)[][] = [];
  for (const [name, fleet] of [
    ['No zones', small],
    [`${ZONES} zones`, { ...small, zones }],
  ] as const) {
    const { served, longestMs } = await bookAll(fleet, bookings, start);
    rows.push([name, bookings.length, served.size, longestMs]);
  }
  printTable(
    `With ${small.drones.length} drones and too many orders`,
    ['Airspace', 'Orders', 'Served', 'Longest order, ms'],
    rows,
  );
}

/** Both systems stay up and take turns, because a machine's speed drifts over minutes. */
async function rates(base: Rig, zoned: Rig) {
  const size = { count: scaled(base, 10_000), width: 256 };
  await warmUp(base.driver, base.settings.seconds.warmUp);
  const inZones = () => bookByHttp(zoned, size, { change: outsideZones, refusal: 'restricted_airspace' });
  await inZones();
  const [open, urgent] = [daysAhead(110), daysAhead(120)];
  const fullDay = await fillHeavyDrones(base, open, null);
  const fullHours = await fillHeavyDrones(base, urgent, new Date(Date.parse(urgent) + 3 * HOUR).toISOString());
  const loads = {
    'Plain booking': () => bookByHttp(base, size),
    'A full fleet, orders with no deadline': () => fullDay(size),
    'A full fleet, orders with deadlines': () => fullHours(size),
    [`${ZONES} zones`]: inZones,
  };
  const results = Object.keys(loads).map((): number[] => []);
  for (const round of times(base.settings.rounds)) {
    for (const [i, load] of Object.values(loads).entries()) results[i].push((await load()).value);
    progress(`round ${round + 1}: ${results.map((values) => figure(values[round])).join(', ')}`);
  }
  await base.driver.audit();
  await zoned.driver.audit();
  const ofBase = (values: number[]) => median(values.map((value, round) => value / results[0][round]));
  printTable(
    'Orders decided a second, through the whole system',
    ['Load', 'Orders/s', '× base'],
    Object.keys(loads).map((name, i) => [name, spread(results[i]), ofBase(results[i])]),
  );
}

export async function dispatch(settings: Settings, { seed, days = settings.quick ? 3 : 20 }: DispatchOptions) {
  await served({ seed, days });
  await overloaded(settings);
  await Sandbox.use((first) =>
    Sandbox.use(async (second) => rates(await startRig(first, settings), await startRig(second, settings, { zones }))),
  );
}
