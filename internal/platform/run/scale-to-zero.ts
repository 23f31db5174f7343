// Scale to zero (`--idle`). This file decides when a process stops, and what must wake it.
//
// 1. The process finds all its units idle, and reports `idle` with their wake conditions.
// 2. `quadrille up` starts an `Activator`, which listens for those conditions, and then replies.
// 3. The process checks again. If work has arrived it reports `busy`. Otherwise it stops, and reports `asleep`.
// 4. The activator starts the process when a condition is met, and forwards the calls that it held meanwhile.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command, Query } from '../../runtime/api/handlers.ts';
import { subjectOfCall } from '../../runtime/api/service.ts';
import type { Host } from '../../runtime/host.ts';
import { retentionOf } from '../../runtime/store/membership.ts';
import { nextCleanup } from '../../runtime/sync/erasure-cleanup.ts';
import { report, supervisorPid, type WakeConditions } from './supervision.ts';
import type { Unit } from './unit.ts';

const POLL_INTERVAL_MS = 500;
/** A service whose timer is this near stays up, as starting again would make the timer late. */
const TIMER_MARGIN_MS = 2000;
const MIN_PROGRESS_INTERVAL_MS = 60_000;
const NEVER = Number.MAX_SAFE_INTEGER;

/** Resolves when the units may stop, after `duration` without work. Only `quadrille up --idle` lets that happen. */
export async function untilIdle(units: Unit[], duration: number | undefined): Promise<'idle'> {
  if (duration === undefined || !supervisorPid) return new Promise(() => {});
  const allIdle = async () =>
    (await Promise.all(units.map((unit) => unit.bus.connected && unit.isIdle?.(duration)))).every(Boolean);
  await Promise.allSettled(units.map((unit) => unit.ready));
  for (;;) {
    await sleep(Math.min(duration / 2, POLL_INTERVAL_MS));
    if (!(await allIdle())) continue;
    await Promise.all([once(process, 'message'), report({ kind: 'idle', conditions: conditionsOf(units) })]);
    // The activator has not seen work that arrived before it subscribed, so this process must handle that.
    if (await allIdle()) return 'idle';
    await report({ kind: 'busy' });
  }
}

/** Called after the units have stopped, when their conditions can no longer change. */
export const reportAsleep = (units: Unit[]) => report({ kind: 'asleep', conditions: conditionsOf(units) });

const conditionsOf = (units: Unit[]) => units.flatMap((unit) => unit.wakeConditions?.() ?? []);

export async function isHostIdle(host: Host, duration: number): Promise<boolean> {
  const { bus, store, tally } = host;
  const isQuiet = () =>
    host.trouble === undefined &&
    Date.now() - tally.lastActive >= duration &&
    (store.timers.nextDue ?? NEVER) > Date.now() + TIMER_MARGIN_MS &&
    host.sync.unsent === 0 &&
    // Retiring a gate releases its events, and would wake nobody.
    store.held.oldest === undefined &&
    store.erasures.unwiped === undefined &&
    !host.service.staysAwake?.(store.db.reader);
  if (!isQuiet()) return false;
  // Work under way, and work that waits to be tried again, is unacknowledged.
  const states = host.sync.consumers.map(({ definition: { stream, name } }) =>
    bus.consumer(stream, name).catch(() => {}),
  );
  return (await Promise.all(states)).every((state) => state && state.pending + state.unacked === 0) && isQuiet();
}

export function wakeConditionsOfHost({ service, store, sync, operations }: Host): WakeConditions {
  const subjectOf = (call: Command | Query) => subjectOfCall(service.name, call);
  const own = service.handlers.filter((handler) => handler.kind === 'command' || handler.kind === 'query');
  const status = operations.status.handle({}, store.db.reader);
  const letters = operations.countLetters.handle({}, store.db.reader);
  const noLetters = {
    [subjectOf(operations.listLetters)]: [],
    [subjectOf(operations.groupLetters)]: [],
    [subjectOf(operations.countLetters)]: letters,
  };
  // Streams are pruned only up to its last reported progress, so it wakes to report again: after half the retention,
  // but not more than once a minute.
  const retention = retentionOf(sync.registration.membership);
  const progressDue = Date.now() + Math.max(retention / 2, MIN_PROGRESS_INTERVAL_MS);
  const cleanupDue = nextCleanup(store, retention, Date.now()) ?? NEVER;
  return {
    consumers: sync.consumers.flatMap(({ definition: { subjects, stream, name } }) =>
      subjects.map((subject) => ({ subject, stream, name })),
    ),
    calls: [...own, ...Object.values(operations)].map(subjectOf),
    answers: {
      [subjectOf(operations.status)]: { ...status, trouble: null, memoryBytes: 0, asleep: true },
      ...(letters.count + letters.replaying === 0 && noLetters),
    },
    wakeAt: status.unsent > 0 ? 0 : Math.min(status.nextTimer ?? NEVER, progressDue, cleanupDue),
  };
}
