import { cached } from '../cache.ts';
import { DAY, LAST_MOMENT, type Span } from '../timetable.ts';
import type { Activity } from './activity.ts';

/** The zones to avoid. Equal sets have the same key. */
export interface ZoneSet {
  readonly key: string;
  /** By the number of each zone. */
  readonly active: readonly boolean[];
}

/** Sorted moments, from the start of one day up to and including the first after it. */
interface Changes {
  all: number[];
  ends: number[];
}

/** Zones that repeat can cover a path for ever, so a search for a gap between them has to stop. */
const MAX_SPANS_SKIPPED = 400;

const firstAfter = (moments: number[], after: number) =>
  moments.find((moment) => moment > after) ?? Number.POSITIVE_INFINITY;

const inRange = (moment: number) => Math.max(0, Math.min(moment, LAST_MOMENT));

/** Which zones are active when. Answers are cached, as the planner asks about the same hours again and again. */
export class Timeline {
  /** By the number of each zone. A permanent one has none. */
  readonly #activities: (Activity | undefined)[];
  readonly #permanent: ZoneSet | undefined;
  readonly #days = new Map<number, Changes>();
  readonly #setsBySpan = new Map<string, ZoneSet>();
  readonly #setsByKey = new Map<string, ZoneSet>();

  constructor(activities: (Activity | undefined)[]) {
    this.#activities = activities;
    this.#permanent = activities.some(Boolean) ? undefined : this.#activeDuring(0, 0);
  }

  activeDuring(from: number, until: number): ZoneSet {
    if (this.#permanent) return this.#permanent;
    const [first, last] = [inRange(from), inRange(Math.max(from, until - 1))];
    const span = `${this.nextChange(first)} ${this.nextChange(last)}`;
    return cached(this.#setsBySpan, span, () => this.#activeDuring(first, last));
  }

  nextChange(after: number): number {
    return firstAfter(this.#changesOn(after).all, after);
  }

  nextEnd(after: number): number {
    return firstAfter(this.#changesOn(after).ends, after);
  }

  /** The first span from the moment on that has the length, and in which none of these zones is active. */
  gapBetween(zones: number[], moment: number, length: number): Span | undefined {
    let from = moment;
    for (let skipped = 0; skipped < MAX_SPANS_SKIPPED && from < LAST_MOMENT; skipped++) {
      let [until, resume] = [Number.POSITIVE_INFINITY, from];
      for (const zone of zones) {
        const activity = this.#activities[zone];
        if (!activity) return undefined;
        const span = activity(inRange(from));
        if (span) until = Math.min(until, span.from);
        if (span && (span.from <= from || span.from < from + length)) resume = Math.max(resume, span.until);
      }
      if (resume === from) return { from, until };
      from = resume;
    }
    return undefined;
  }

  #activeDuring(first: number, last: number): ZoneSet {
    const active = this.#activities.map((activity) => !activity || (activity(first)?.from ?? last + 1) <= last);
    const key = this.#activities.flatMap((activity, zone) => (activity && active[zone] ? zone : [])).join(' ');
    return cached(this.#setsByKey, key, () => ({ key, active }));
  }

  #changesOn(moment: number): Changes {
    const day = Math.floor(inRange(moment) / DAY);
    return cached(this.#days, day, () => {
      const [starts, ends] = [new Set<number>(), new Set<number>()];
      for (const activity of this.#activities) {
        for (
          let span = activity?.(day * DAY);
          span;
          span = span.until < (day + 1) * DAY ? activity?.(span.until) : undefined
        ) {
          starts.add(span.from);
          ends.add(span.until);
        }
      }
      const sorted = (moments: number[]) => moments.sort((a, b) => (a < b ? -1 : Number(a > b)));
      return { all: sorted([...starts, ...ends]), ends: sorted([...ends]) };
    });
  }
}
