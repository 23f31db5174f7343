import { tzOffset } from '@date-fns/tz/tzOffset';
import { cached } from './cache.ts';
import { DAYS, type Period } from './hours.ts';

/** In epoch milliseconds. It includes `from` and not `until`. Either may be infinite. */
export interface Span {
  readonly from: number;
  readonly until: number;
}

export const ALWAYS: Span = { from: Number.NEGATIVE_INFINITY, until: Number.POSITIVE_INFINITY };

export const MINUTE = 60_000;
export const DAY = 1440 * MINUTE;
const WEEK = 7 * DAY;
/** 5 January 1970. */
const A_MONDAY = 4 * DAY;
/** A little less than a Date can hold. */
export const LAST_MOMENT = 8e15;
const CACHED_WEEKS = 64;

/** Sorted, with spans that overlap or touch made one. */
function merged(spans: Span[]): Span[] {
  const result: Span[] = [];
  for (const span of spans.filter(({ from, until }) => from < until).sort((a, b) => a.from - b.from)) {
    const last = result.at(-1);
    if (!last || span.from > last.until) result.push(span);
    else result[result.length - 1] = { from: last.from, until: Math.max(last.until, span.until) };
  }
  return result;
}

/** Spans that repeat each week by a local clock. A moment is inside whenever that clock reads a time inside. */
export class Timetable {
  /** From midnight before a Monday, on the local clock. */
  readonly #local: Span[];
  readonly #zone: string;
  readonly #isAlways: boolean;
  readonly #weeks = new Map<number, Span[]>();

  /** Takes at least one span, counted from midnight before a Monday, and the IANA name of a time zone. */
  constructor(local: Span[], zone: string) {
    this.#local = local;
    this.#zone = zone;
    // The first question loads the time zone's data, which no order should wait for.
    offsetAt(zone, 0);
    this.#isAlways = merged(this.#repeated(0, 3 * WEEK, 0)).some(({ from, until }) => until - from >= WEEK);
  }

  /** The whole span that holds the moment, or else the next one. */
  spanFrom(moment: number): Span {
    if (this.#isAlways) return ALWAYS;
    if (!(Math.abs(moment) < LAST_MOMENT)) return { from: moment, until: moment };
    for (let week = Math.floor(moment / WEEK); ; week++) {
      for (const span of this.#spansIn(week)) if (span.until > moment) return span;
    }
  }

  #spansIn(week: number): Span[] {
    let spans = this.#weeks.get(week);
    if (!spans) {
      // Two weeks on each side make the spans whole, even if a clock change skips the only break of one week.
      const around = offsetsDuring(this.#zone, week - 2, week + 3).flatMap(({ from, until, offset }) =>
        this.#repeated(from, until, offset),
      );
      spans = merged(around).filter(({ from, until }) => until > week * WEEK && from < (week + 1) * WEEK);
      if (this.#weeks.size >= CACHED_WEEKS) this.#weeks.clear();
      this.#weeks.set(week, spans);
    }
    return spans;
  }

  /** The spans between two moments, on a clock that keeps one offset. */
  #repeated(from: number, until: number, offset: number): Span[] {
    const spans: Span[] = [];
    const first = (Math.floor(from / WEEK) - 2) * WEEK + A_MONDAY - offset;
    for (let monday = first; monday < until + WEEK; monday += WEEK) {
      for (const span of this.#local) {
        spans.push({ from: Math.max(from, monday + span.from), until: Math.min(until, monday + span.until) });
      }
    }
    return spans;
  }
}

type Offset = Span & { offset: number };

// Asking a zone for its offset is slow, so the answers are shared.
const offsetsByMoment = new Map<string, number>();
const offsetsByWeek = new Map<string, Offset[]>();

/** How many milliseconds the local clock is ahead of UTC. */
export const offsetAt = (zone: string, moment: number): number =>
  cached(offsetsByMoment, `${zone} ${moment}`, () => tzOffset(zone, new Date(moment)) * MINUTE);

function offsetsDuring(zone: string, firstWeek: number, endWeek: number): Offset[] {
  return Array.from({ length: endWeek - firstWeek }, (_, i) => firstWeek + i).flatMap((week) => {
    return cached(offsetsByWeek, `${zone} ${week}`, () => offsetsBetween(zone, week * WEEK, (week + 1) * WEEK));
  });
}

/** Finds a clock change by halving, to the minute. */
function offsetsBetween(zone: string, from: number, until: number): Offset[] {
  const offset = offsetAt(zone, from);
  if (offset === offsetAt(zone, until - MINUTE)) return [{ from, until, offset }];
  const middle = from + Math.floor((until - from) / 2 / MINUTE) * MINUTE;
  return [...offsetsBetween(zone, from, middle), ...offsetsBetween(zone, middle, until)];
}

/** One span for each day. If `to` is not after `from`, it ends on the next day. Both count from midnight. */
const onDays = (days: Period['days'], from: number, to: number): Span[] =>
  days.map((day) => {
    const midnight = DAYS.indexOf(day) * DAY;
    return { from: midnight + from, until: midnight + to + (to > from ? 0 : DAY) };
  });

/** Takes "08:30" or "08:30:15". */
export const sinceMidnight = (clock: string): number =>
  clock.split(':').reduce((sum, part, i) => sum + (Number(part) * 3_600_000) / 60 ** i, 0);

/** When a depot or place is open. Undefined if it always is. */
export function openingHours(hours: Period[] | undefined, timeZone: string | undefined): Timetable | undefined {
  const spans = hours?.flatMap(({ days, from, to }) => onDays(days, sinceMidnight(from), sinceMidnight(to)));
  return spans && new Timetable(spans, timeZone ?? 'UTC');
}
