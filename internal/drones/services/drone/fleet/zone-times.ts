// When a zone applies: `from` and `until`, and ED-318's `limitedApplicability`.
import { isBlank, quoted, refuse } from '../../../../../streams/coercion.ts';
import { time } from '../../../../../streams/delivery/time.ts';
import { DAYS, readDays } from './hours.ts';
import { fieldsOf, listOf, readAs, within } from './reading.ts';

export const WEEKDAYS = ['MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT', 'SUN'] as const;

/** The start of civil twilight, sunrise, sunset, and the end of civil twilight. */
const DAYLIGHT_EVENTS = ['BMCT', 'SR', 'SS', 'EECT'] as const;
export type DaylightEvent = (typeof DAYLIGHT_EVENTS)[number];

export interface DailyPeriod {
  day: (typeof WEEKDAYS)[number][];
  /** Like 16:00:00Z or 16:00:00+01:00. */
  startTime?: string;
  startEvent?: DaylightEvent;
  endTime?: string;
  endEvent?: DaylightEvent;
}

export interface TimePeriod {
  startDateTime?: string;
  endDateTime?: string;
  /** Absent: throughout. */
  schedule?: DailyPeriod[];
}

export interface ZoneTimes {
  from?: string;
  until?: string;
  limitedApplicability?: TimePeriod[];
}

const MAX_PERIODS = 200;
const TIME_OF_DAY = /^([01]\d|2[0-3]|24(?=:00))(:[0-5]\d)(:[0-5]\d)?(?:\.\d+)?(?:Z|([+-](?:0\d|1[0-4])):?([0-5]\d)?)$/i;

/** Leaves out what is absent, so that a fleet equals itself after a trip through JSON. */
const present = <T extends object>(fields: T): T =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as T;

function readSpan(fields: Record<string, unknown>, ...names: [string, string]) {
  const [from, until] = names.map((name) => readAs(time, fields[name.toLowerCase()] ?? null, name) ?? undefined);
  if (from && until && until <= from) refuse(`${names[1]} must be after ${names[0]}`);
  return { from, until };
}

function readTimeOfDay(value: unknown): string | undefined {
  if (isBlank(value)) return undefined;
  const [, hours, minutes, seconds = ':00', offset, offsetMinutes = '00'] =
    TIME_OF_DAY.exec(String(value).trim()) ?? refuse(`${quoted(value)} is not a time with an offset, like 16:00:00Z`);
  return `${hours}${minutes}${seconds}${offset ? `${offset}:${offsetMinutes}` : 'Z'}`;
}

function readEvent(value: unknown): DaylightEvent | undefined {
  if (isBlank(value)) return undefined;
  const event = DAYLIGHT_EVENTS.find((name) => name === String(value).trim().toUpperCase());
  return event ?? refuse(`${quoted(value)} is not one of ${DAYLIGHT_EVENTS.join(', ')}`);
}

function readDailyPeriod(value: unknown): DailyPeriod {
  const { day, starttime, startevent, endtime, endevent } = fieldsOf(value, 'a daily period');
  const days = within('day', () => readDays(day ?? 'any'));
  return present({
    day: WEEKDAYS.filter((_, i) => days.some((one) => one === DAYS[i])),
    startTime: readTimeOfDay(starttime),
    startEvent: readEvent(startevent),
    endTime: readTimeOfDay(endtime),
    endEvent: readEvent(endevent),
  });
}

/** Undefined if it is empty, which is taken to limit nothing. */
function readList<T>(value: unknown, what: string, read: (item: unknown) => T): T[] | undefined {
  const items = isBlank(value) ? [] : listOf(value, what);
  if (items.length > MAX_PERIODS) refuse(`${what} has more than ${MAX_PERIODS} periods`);
  return items.length > 0 ? within(what, () => items.map(read)) : undefined;
}

function readTimePeriod(value: unknown): TimePeriod {
  const fields = fieldsOf(value, 'a period');
  const { from, until } = readSpan(fields, 'startDateTime', 'endDateTime');
  const schedule = readList(fields.schedule, 'schedule', readDailyPeriod);
  return present({ startDateTime: from, endDateTime: until, schedule });
}

const LIKE_A_BOUND =
  /^(valid|active|effective|date|time)?(start|begin|from|end|stop|to|till|until|expires?|expiry)s?(at|date|time|datetime)?$/;

/** A zone whose times were passed over would be permanent. */
function refuseOtherTimes(properties: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(properties)) {
    if (LIKE_A_BOUND.test(name.replace(/[ _-]/g, '')) && typeof value !== 'object' && /^\s*\d/.test(String(value))) {
      refuse(`${quoted(name)} looks like a time; the times of a zone are called from and until`);
    }
  }
}

/** Takes a feature's properties, with their names in lower case. */
export function readTimes(properties: Record<string, unknown>): ZoneTimes {
  const { from, until, ...others } = properties;
  if (isBlank(properties.limitedapplicability) && (isBlank(from) || isBlank(until))) refuseOtherTimes(others);
  const limitedApplicability = readList(properties.limitedapplicability, 'limitedApplicability', readTimePeriod);
  return present({ ...readSpan(properties, 'from', 'until'), limitedApplicability });
}
