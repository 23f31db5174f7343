import assert from 'node:assert/strict';
import { test } from 'uvu';
import { allGrounded } from '../../../../internal/drones/services/drone/scheduling/refusals.ts';
import { Chance } from '../../../../internal/testing/chance.ts';
import { bookingIn } from '../../../../streams/delivery/booking.ts';
import {
  DeliveryCancelled,
  DroneAssigned,
  DroneAwaited,
  DroneRefused,
  PackageCreated,
  RescheduleRequested,
} from '../../../../streams/delivery/index.ts';
import { at, cancelled, DAY, HOUR, MINUTE, START } from '../samples.ts';
import { calls, Operation, SABOTAGE } from './operation.ts';
import { DEPOT_IDS, edited, someBooking, someFleet, someWindow } from './world.ts';

/** For a longer run: SEEDS=1-500 make test ARGS=dispatch/properties */
const [FIRST_SEED, LAST_SEED] = (process.env.SEEDS ?? '1-5').split('-').map(Number);
const STEPS = 120;

/** Does one thing. Returns the id of the delivery that it has booked or changed, if any. */
type Act = (operation: Operation, chance: Chance, step: number) => Promise<string | undefined> | Promise<void>;

const TABLES = ['jobs', 'slots', 'calendar_snapshots', 'released_slots', 'waiting', 'closures', 'fleet', 'drones'];
const storeOf = ({ service }: Operation) => TABLES.map((table) => service.db.all(`SELECT * FROM ${table}`));

/** Makes a dry run first, which must change nothing and foretell what then happens. */
async function foretold(operation: Operation, call, input: object): Promise<any> {
  const { service } = operation;
  const [store, events] = [storeOf(operation), service.simulation.events.length];
  const told: any = await service.call(call, { ...input, dryRun: true });
  assert.deepEqual([storeOf(operation), service.simulation.events.length], [store, events], 'a dry run changed things');
  const done: any = await service.call(call, { ...input, dryRun: false });
  assert.deepEqual({ ...done, id: '' }, { ...told, id: '' }, 'the dry run was wrong');
  const since = service.simulation.events.slice(events);
  const about = ({ type }: { type: string }) =>
    since.filter((event) => event.type === type).map(({ subject }) => subject);
  const idsIn = (list: { deliveryId: string }[]) => list.map(({ deliveryId }) => deliveryId);
  const hadPlace = (id: string) => !operation.waiting.has(id);
  assert.deepEqual(about(DroneRefused).sort(), idsIn(done.failed).sort());
  assert.deepEqual(about(DroneAssigned).filter(hadPlace).sort(), idsIn(done.moved).filter(hadPlace).sort());
  assert.deepEqual(about(DroneAwaited).filter(hadPlace).sort(), idsIn(done.waiting).filter(hadPlace).sort());
  operation.divert(done.flights?.map(({ droneId }) => droneId) ?? []);
  return done;
}

/** Asks for a quote first, which must change nothing and foretell the booking. */
const book: Act = async (operation, chance, step) => {
  const { service, now } = operation;
  const booking = someBooking(chance, `${step}`, now);
  const [store, events] = [storeOf(operation), service.simulation.events.length];
  const quote = await service.call(calls.quote, { booking: { ...booking, deliveryId: 'quote' }, now });
  assert.deepEqual([storeOf(operation), service.simulation.events.length], [store, events], 'a quote changed things');
  await service.when(PackageCreated, booking);
  if (operation.isSabotaged) return;
  const answer: any = service.simulation.events.slice(events).find(({ subject }) => subject === `${step}`)?.data;
  const { failure = answer.until && allGrounded, pickupETA, deliveryETA, distanceKm } = answer;
  assert.deepEqual(quote, failure ? { failure } : { pickupETA, deliveryETA, distanceKm }, 'the quote was wrong');
  return `${step}`;
};

const cancel: Act = async (operation, chance) => {
  const plan = chance.pick([...operation.plans.values()]);
  if (!plan) return;
  await operation.service.when(DeliveryCancelled, cancelled(bookingIn(plan)));
  if (!operation.isSabotaged) operation.plans.delete(plan.deliveryId);
};

const reschedule: Act = async ({ service, plans, now }, chance, step) => {
  const plan = chance.pick([...plans.values()]);
  if (!plan) return;
  const changes = [{ revision: step + 1, ...someWindow(chance, now) }];
  await service.when(RescheduleRequested, { ...bookingIn(plan), changes });
  return plan.deliveryId;
};

const close: Act = async (operation, chance) => {
  const droneId = chance.happens(0.6) ? chance.pick(operation.fleet.drones)?.id : undefined;
  const from = operation.now - START + chance.between(0, 2 * HOUR);
  const span = { from: at(from), until: at(from + chance.between(1, 60) * MINUTE) };
  const target = droneId ? { droneId } : { depotId: chance.pick(DEPOT_IDS) };
  operation.closures.push(await foretold(operation, calls.addClosure, { ...target, ...span }));
};

const reopen: Act = async (operation, chance) => {
  const closure = chance.pick(operation.closures.filter(({ until }) => Date.parse(until) > operation.now));
  if (!closure) return;
  await operation.service.call(calls.removeClosure, { id: closure.id });
  operation.closures = operation.closures.filter((one) => one !== closure);
};

async function ground({ service, flights }: Operation, droneId: string) {
  await service.call(calls.ground, { droneId, reason: 'rust' });
  Object.assign(flights.get(droneId) ?? {}, { isDisturbed: true });
}

const groundOrRestore: Act = async (operation, chance) => {
  const { service, fleet, grounded } = operation;
  const droneId = [...grounded].find(() => chance.happens(0.7)) ?? chance.pick(fleet.drones)?.id;
  if (!droneId || !fleet.drones.some(({ id }) => id === droneId)) return;
  if (grounded.has(droneId)) await service.call(calls.restore, { droneId });
  else await operation.harmlessly(() => ground(operation, droneId));
  if (!grounded.delete(droneId)) grounded.add(droneId);
};

const groundAllBriefly: Act = (operation) =>
  operation.harmlessly(async () => {
    const ids = operation.fleet.drones.map(({ id }) => id).filter((id) => !operation.grounded.has(id));
    for (const droneId of ids) await ground(operation, droneId);
    for (const droneId of ids) await operation.service.call(calls.restore, { droneId });
  });

const declineOnce: Act = async (operation, chance) => {
  const droneId = chance.pick(operation.fleet.drones)?.id;
  if (!droneId) return;
  await operation.harmlessly(() => operation.report(droneId, { event: 'notReady' }));
  await operation.report(droneId, {});
};

const slowDown: Act = async (operation, chance) => {
  operation.isBehind = true;
  operation.pace = chance.pick([0.4, 0.8, 1]);
};

const outage: Act = (operation, chance) => operation.outage(chance.pick([10 * MINUTE, 6 * HOUR]));

const changeFleet: Act = async (operation, chance) => {
  if (chance.happens(0.3) && !operation.isSabotaged) {
    operation.file = edited(operation.file, chance);
    await operation.restart();
  } else {
    await foretold(operation, calls.replaceFleet, { fleet: edited(operation.fleet, chance) }).catch((error) => {
      if (!/^drone .* would be back in service/.test(error.message)) throw error;
    });
  }
  await operation.readFleet();
};

const wait: Act = (operation, chance) => operation.pass(chance.between(1, 12 * MINUTE));

const CHANGES = [...Array(16).fill(book), cancel, reschedule, close, reopen, groundOrRestore, changeFleet];

/**
 * A troubled run has the same steps, with quotes and changes that are rolled back between them. It also renews its
 * snapshots all the time, and mostly leaves a calendar unloaded until it is needed. A calm run restarts from the rows.
 */
async function run(seed: number, isTroubled: boolean) {
  const [chance, trouble] = [new Chance(seed), new Chance(-seed)];
  const operation = await new Operation(someFleet(chance), isTroubled ? 1 + (seed % 13) : undefined).start();
  for (let step = 0; step < STEPS; step++) {
    operation.readsCalendars = !isTroubled || trouble.happens(0.2);
    if (chance.happens(0.05)) {
      await operation.restart();
      await operation.check();
    }
    if (isTroubled && trouble.happens(0.4)) {
      await operation.service.call(calls.quote, {
        booking: someBooking(trouble, 'quote', operation.now),
        now: operation.now,
      });
      operation.isSabotaged = true;
      const doomed = trouble.pick([...new Set(CHANGES)])(operation, trouble, STEPS + step);
      await doomed.catch((error) => assert.equal(error.message, SABOTAGE));
      operation.isSabotaged = false;
    }
    // Drones are punctual at first, as only then can each flight be held to its slot.
    const mishaps = step < 0.7 * STEPS ? [] : [slowDown, slowDown, outage];
    const acts = [...CHANGES, changeFleet, groundAllBriefly, declineOnce, wait, wait, wait, ...mishaps];
    await operation.check((await chance.pick(acts)(operation, chance, step)) ?? '');
  }
  await operation.pass(2 * DAY);
  assert.deepEqual([[...operation.plans.keys()], operation.slots], [[], []], 'not every delivery has ended');
  return operation;
}

test('no mix of bookings, cancels, closures, fleet changes, late drones and outages breaks a rule, and rollbacks and snapshots leave no trace', async () => {
  const seen = new Set<string>();
  for (let seed = FIRST_SEED; seed <= LAST_SEED; seed++) {
    try {
      const [calm, troubled] = [await run(seed, false), await run(seed, true)];
      const plansOf = ({ service }: Operation) => service.simulation.emitted(DroneAssigned);
      assert.deepEqual(plansOf(troubled), plansOf(calm), 'a rollback or a snapshot changed the plans');
      for (const what of calm.seen) seen.add(what);
    } catch (error) {
      throw new Error(`seed ${seed}: ${(error as Error).message}`, { cause: error });
    }
  }
  const expected = ['slid', 'changed drone', 'waiting', 'detour', 'delivered', 'restricted_airspace', 'out_of_range'];
  assert.deepEqual(
    expected.filter((what) => !seen.has(what)),
    [],
    'these never came up',
  );
});

test.run();
