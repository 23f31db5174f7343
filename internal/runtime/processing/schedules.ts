// Each run of a schedule is a timer, whose key is its time. Only the next run is planned, so an outage misses at most
// one. The run after it is planned before its first attempt, so a run that fails holds up no other.
import { idPrefix } from '../api/clock.ts';
import { nextTime } from '../api/cron.ts';
import type { Schedule } from '../api/handlers.ts';
import type { PlannedRun } from '../store/metadata.ts';
import type { TimerRow } from '../store/timers.ts';
import type { Dependencies } from './dependencies.ts';
import { derivedId } from './identity.ts';

type ScheduleDependencies = Pick<Dependencies, 'service' | 'store' | 'clock'>;

const keyOf = (time: number) => new Date(time).toISOString();

/** At a start: plans each new or changed schedule, and cancels the next run of one that has been removed. */
export function reconcileSchedules(deps: ScheduleDependencies): void {
  const { db, metadata, timers } = deps.store;
  const declared = deps.service.handlers.filter((handler) => handler.kind === 'schedule');
  const earlier = metadata.get('schedules') ?? [];
  if (declared.length + earlier.length === 0) return;
  db.write(() => {
    const kept = earlier.filter(({ name, cron, timeZone }) =>
      declared.some(
        ({ timer, schedule }) => timer.name === name && schedule.cron === cron && schedule.timeZone === timeZone,
      ),
    );
    for (const run of earlier) if (!kept.includes(run)) timers.cancel(run.name, keyOf(run.time));
    const added = declared.filter(({ timer }) => !kept.some(({ name }) => name === timer.name));
    const planned = added.flatMap(({ timer, schedule }) => plan(deps, timer.name, schedule, deps.clock.now()));
    metadata.set('schedules', [...kept, ...planned]);
  });
}

/** Call before a timer fires. If it is a schedule's next run, this plans the one after. */
export function advanceSchedule(deps: ScheduleDependencies, { name, key }: TimerRow): void {
  const { service, store, clock } = deps;
  if (!service.handlers.some((handler) => handler.kind === 'schedule' && handler.timer.name === name)) return;
  const runs = store.metadata.get('schedules') ?? [];
  const due = runs.find((run) => run.name === name && keyOf(run.time) === key);
  if (!due) return;
  store.db.write(() => {
    const next = plan(deps, name, due, Math.max(clock.now(), due.time));
    store.metadata.set('schedules', [...runs.filter((run) => run !== due), ...next]);
  });
}

function plan({ service, store }: ScheduleDependencies, name: string, schedule: Schedule, after: number): PlannedRun[] {
  const time = nextTime(schedule, after);
  if (time === undefined) return [];
  // The same run has the same id after a restore, and so have the events that it emits.
  const id = derivedId(idPrefix(time), `${service.name} schedule ${name}`);
  store.timers.set(name, keyOf(time), time, {
    id,
    identity: id,
    subject: '',
    correlationid: '',
    traceparent: undefined,
  });
  return [{ ...schedule, name, time }];
}
