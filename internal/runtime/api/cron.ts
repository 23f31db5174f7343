import { createRequire } from 'node:module';
import { assertFields, mistake } from '../../../streams/declaring.ts';
import { messageOf } from './errors.ts';
import type { Schedule } from './handler-types.ts';

/**
 * The first time in the schedule after this one. A time of day that daylight saving skips comes right after the gap,
 * and one that it repeats comes only the first time.
 */
export function nextTime({ cron, timeZone = 'UTC' }: Schedule, after: number): number | undefined {
  const { Cron }: typeof import('croner') = createRequire(import.meta.url)('croner');
  return new Cron(cron, { timezone: timeZone }).nextRun(new Date(after))?.getTime();
}

/** Throws a `TypeError` that starts with `where`, unless the schedule can run. */
export function checkSchedule(where: string, schedule: Schedule): void {
  const example = "like { cron: '0 9 * * MON', timeZone: 'Europe/Paris' }";
  if (typeof schedule?.cron !== 'string') mistake(`${where} needs a schedule, ${example}`);
  assertFields(`the schedule of ${where}`, schedule, ['cron', 'timeZone']);
  const { cron, timeZone = 'UTC' } = schedule;
  if (![5, 6].includes(cron.trim().split(/\s+/).length)) {
    mistake(`${where}: cron must have five fields, or six with seconds first, ${example}`);
  }
  try {
    new Intl.DateTimeFormat('en', { timeZone });
  } catch {
    mistake(`${where}: ${JSON.stringify(timeZone)} is not a time zone. Use an IANA name, like "Europe/Paris"`);
  }
  try {
    if (nextTime(schedule, Date.now()) === undefined) throw new Error('no such day exists');
  } catch (error) {
    mistake(`${where} cannot run at ${JSON.stringify(cron)}: ${messageOf(error).replace('CronPattern: ', '')}`);
  }
}
