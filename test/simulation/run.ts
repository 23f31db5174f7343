import { messageOf } from '../../internal/runtime/api/errors.ts';
import type { Booking } from '../../streams/delivery/booking.ts';
import { DeliveryFailed } from '../../streams/delivery/index.ts';
import { bookOne, CHANGES, erase, resolve } from './clients.ts';
import { LedgerSystem } from './failover/ledger-system.ts';
import { INVARIANTS } from './invariants/index.ts';
import { type Invariant, Violation } from './invariants/invariant.ts';
import { endBadly, MISHAPS } from './mishaps.ts';
import { backUp } from './restore.ts';
import { SECOND, System } from './system.ts';

const STORM = 40 * SECOND;
const BETWEEN_LOOKS = 8 * SECOND;
/** Longer than every timeout, and than every reassignment of a drone that waits in vain. */
const PATIENCE = 4 * 3600 * SECOND;

/** Each step of pruning waits for a report of the step before it. */
const PRUNING_ROUNDS = 8;

export interface Run {
  system: System | LedgerSystem;
  failure?: { message: string; deliveryId?: string | undefined };
}

/** The multiples of this run with failover. They cost many times as much as the others. */
export const FAILOVER_EVERY = 100;

/** Of the seeds with failover, every third runs the delivery system, and the others the ledger. */
export async function runSeed(seed: number): Promise<Run> {
  const hasFailover = seed % FAILOVER_EVERY === 0;
  const isLedger = hasFailover && seed % (3 * FAILOVER_EVERY) !== 0;
  const system = isLedger ? new LedgerSystem(seed) : new System(seed, { hasFailover });
  try {
    await (system instanceof System ? play(system) : system.play());
    return { system };
  } catch (error) {
    if (error instanceof Violation) return { system, failure: error };
    return { system, failure: { message: (error as Error).stack ?? messageOf(error) } };
  } finally {
    await system.failover?.close();
  }
}

/** Books, meddles and breaks things for a while. Then the faults stop, and everything must come to an end. */
async function play(system: System): Promise<void> {
  const { failover } = system;
  const { clock, faults, processes } = system.world;
  await failover?.startQuietly();
  failover?.planMishaps(STORM);
  const start = clock.now();
  planStorm(system);
  planOperations(system);
  clock.after(STORM, () => {
    faults.on = false;
    system.world.record.note('', 'the faults stop');
  });
  for (let over = false; !over; ) {
    await clock.run(clock.now() + BETWEEN_LOOKS);
    check(system, 'always');
    if (failover?.needsOperator) return;
    const atRest = system.world.idle;
    if (atRest) check(system, 'atRest');
    const waiting = () => [...processes.values()].some(({ host }) => host?.store.timers.nextDue !== undefined);
    over = (atRest && !waiting()) || clock.now() - start > PATIENCE;
  }
  check(system, 'atEnd');
  faults.on = false;
  await failover?.checkStandbys();
  const { retention, checkpointEvery } = system.world.settings;
  if (retention && system.chance.happens(0.25)) {
    await clock.run(clock.now() + 2 * retention + PRUNING_ROUNDS * checkpointEvery);
    for (const moment of ['always', 'atEnd', 'afterRetention'] as const) check(system, moment);
  }
}

function check(system: System, moment: keyof Invariant): void {
  for (const invariant of INVARIANTS) invariant[moment]?.(system);
}

/** Meddling is set off by a delivery's own events, so that it races with whatever comes next. */
function planStorm(system: System): void {
  const { chance, world } = system;
  const often = () => (chance.happens(0.5) ? chance.fraction() * 0.15 : 0);
  const likelihood = {
    cancels: often(),
    reschedules: often(),
    confirms: 0.12,
    mishaps: often(),
    badEndings: often() * 4,
    erasures: often() * 2,
  };
  const bookings = new Map<string, Booking>();
  let meddlings = 8;

  function tempt(booking: Booking | undefined): void {
    if (!booking || !world.faults.on) return;
    const soon = (act: () => void) => meddlings-- > 0 && world.later(chance.upTo(4 * SECOND) - 1, act);
    for (const change of ['cancels', 'reschedules', 'confirms'] as const) {
      if (change === 'confirms' && booking.confirmationRequired === 'None') continue;
      if (chance.happens(likelihood[change])) soon(() => CHANGES[change](system, booking));
    }
    if (!chance.happens(likelihood.mishaps)) return;
    soon(() => {
      const droneId = chance.pick(system.fleet.drones)?.id;
      if (droneId) world.record.note('the fleet', chance.pick(MISHAPS)(system, droneId));
    });
  }

  world.record.onEvent = (event) => {
    tempt(bookings.get(event.subject));
    if (!world.faults.on) return;
    if (chance.happens(likelihood.badEndings)) endBadly(system, event);
    if (bookings.has(event.subject) && chance.happens(likelihood.erasures)) {
      world.later(chance.upTo(8 * SECOND), () => erase(system, event.subject));
    }
    if (event.type === DeliveryFailed.type && chance.happens(0.5)) {
      for (const _ of [1, 2]) world.later(chance.upTo(4 * SECOND), () => resolve(system, event.subject));
    }
  };
  for (let left = chance.pick([1, 1, 2, 3]); left > 0; left--) {
    world.later(chance.upTo(8 * SECOND), () =>
      bookOne(system, `key ${left}`, (booking) =>
        tempt(bookings.set(booking.deliveryId, booking).get(booking.deliveryId)),
      ),
    );
  }
}

/** What operators do on ordinary days: leave a service or the whole system off for long, and restore a backup. */
function planOperations(system: System): void {
  const { chance, world } = system;
  const longOutage = () => chance.between(1, 4) * (world.settings.retention ?? 30 * SECOND) + SECOND;
  const duringStorm = (act: () => void) => world.later(chance.upTo(STORM / 2), act);
  if (chance.happens(0.3)) {
    duringStorm(() => {
      const all = [...world.processes.values()];
      const [stopped, outage] = [chance.happens(0.3) ? all : [chance.pick(all)], longOutage()];
      world.record.note('the operator', `stops ${stopped.map(({ name }) => name)} for ${outage} ms`);
      for (const process of stopped) process.stopFor(outage);
      system.operations.push('long outage');
    });
  }
  if (chance.happens(0.2) && !system.failover) {
    duringStorm(() => {
      const restore = backUp(system);
      world.later(chance.between(0, STORM), () => restore(chance.happens(0.5) ? longOutage() : SECOND));
      system.operations.push('restore');
    });
  }
}

const LONGEST_TRACE = 60;

export function explain(seed: number, { system, failure }: Run): string {
  const lines = system.world.record.trace(failure?.deliveryId).split('\n');
  const left = lines.length - LONGEST_TRACE;
  if (left > 0) lines.splice(LONGEST_TRACE - 10, left, `           (${left} more lines)`);
  return [
    `Seed ${seed}: ${failure?.message}`,
    ...lines,
    `To see all of it: make simulate ARGS="--seed ${seed} --trace"`,
  ].join('\n');
}

/** Counts what a run has exercised, which shows when a change to the scenario has made it toothless. */
export function tally({ system }: Run, counts: Record<string, number>): void {
  const sagas = system instanceof System ? [...system.sagas.values()] : [];
  const names = [
    ...sagas.map(({ delivery }) => `outcome ${delivery.failure?.code ?? delivery.status}`),
    ...(system.failover?.history ?? []).map((what) => `failover ${what}`),
    ...system.world.record.events.map(({ type }) => `event ${type}`),
    ...system.world.faults.history.map((fault) => `fault ${fault}`),
    ...system.operations.map((operation) => `operation ${operation}`),
    ...((system.world.broker.streams.get('DELIVERY')?.state.firstSeq ?? 0) > 1 ? ['operation pruning'] : []),
  ];
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
}
