// The list of bookings that wait for a drone. Those that may now have a chance are woken, and try again in batches.
import type { Reader } from '../../../../runtime/index.ts';
import type { Waiting } from '../records.ts';
import type { Interval } from './calendar.ts';
import { type CalendarContext, RetryTimer, WaitTimer } from './effects.ts';
import type { Request } from './request.ts';

const BATCH = 20;
/** Between two batches, which leaves the service time for orders and reports. */
const PAUSE_MS = 100;
/** With less than this left of a wait, the next try is its last. */
const LAST_STRETCH_MS = 10_000;
const ALWAYS: Interval = { from: 0, to: Number.MAX_SAFE_INTEGER };

function jobsWhere(db: Reader, condition: string, ...values: (string | number)[]): Waiting[] {
  const sql = `SELECT job FROM waiting JOIN jobs USING (delivery_id) WHERE ${condition}`;
  return db.all<{ job: string }>(sql, ...values).map(({ job }) => JSON.parse(job));
}

export const waitingJobs = (db: Reader) => jobsWhere(db, 'true ORDER BY delivery_id');

/** Those whose last place was on this drone. */
export const waitingFor = (db: Reader, droneId: string) => jobsWhere(db, 'drone_id = ? ORDER BY delivery_id', droneId);

/** The most urgent of those that have been woken. */
export const nextBatch = (db: Reader) => jobsWhere(db, 'woken ORDER BY to_second, delivery_id LIMIT ?', BATCH);

export interface Wait {
  request: Request;
  until: number;
  /** The search for it was cut short, so it tries again soon. */
  isWoken: boolean;
}

/** It tries again each time that half of the wait is gone, as a drone further away must leave well before its end. */
export function enlist(context: CalendarContext, { plan }: Waiting, { request, until, isWoken }: Wait): void {
  const { db, now, setTimer } = context;
  const [from, to] = [Math.floor(request.firstPickup / 1000), Math.ceil(request.lastDropOff / 1000)];
  db.run('INSERT INTO waiting VALUES (?, ?, ?, ?, ?)', plan.deliveryId, from, to, plan.droneId, Number(isWoken));
  setTimer(WaitTimer, plan.deliveryId, until - now < LAST_STRETCH_MS ? until : Math.ceil((now + until) / 2));
}

export function delist({ db, cancel }: CalendarContext, deliveryId: string): void {
  db.run('DELETE FROM waiting WHERE delivery_id = ?', deliveryId);
  cancel(WaitTimer, deliveryId);
}

/** Wakes the bookings that could use this time. */
export function wake(context: CalendarContext, { from, to } = ALWAYS): void {
  if (to * 1000 <= context.now) return;
  const sql = 'UPDATE waiting SET woken = 1 WHERE NOT woken AND from_second < ? AND to_second > ?';
  if (context.db.run(sql, to, from).changes > 0) retrySoon(context);
}

export function retrySoon({ db, now, setTimer }: CalendarContext): void {
  if (db.get('SELECT 1 FROM waiting WHERE woken LIMIT 1')) setTimer(RetryTimer, 'waiting', now + PAUSE_MS);
}
