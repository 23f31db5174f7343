// When a zone is active. Where its times leave room for doubt, the longer reading counts.
import { getTimes, type SunTimes } from 'suncalc';
import type { Point } from '../../../../../../streams/delivery/place.ts';
import { cached } from '../cache.ts';
import { DAY, MINUTE, offsetAt, type Span, sinceMidnight } from '../timetable.ts';
import { type DailyPeriod, type DaylightEvent, WEEKDAYS, type ZoneTimes } from '../zone-times.ts';

/** A span of activity that ends after the moment. None of the others that do starts earlier. */
export type Activity = (moment: number) => Span | undefined;

/** The sun does not rise at one moment over the whole of a zone. */
const DAYLIGHT_MARGIN = 10 * MINUTE;
const SUN = { BMCT: 'dawn', SR: 'sunrise', SS: 'sunset', EECT: 'dusk' } as const;
/** 1 January 1970 was a Thursday. */
const weekdayOf = (day: number) => WEEKDAYS[(((day + 3) % 7) + 7) % 7];

const earliest =
  (activities: Activity[]): Activity =>
  (moment) => {
    let first: Span | undefined;
    for (const activity of activities) {
      const span = activity(moment);
      if (span && (!first || span.from < first.from)) first = span;
    }
    return first;
  };

function limited(activity: Activity | undefined, start: string | undefined, end: string | undefined): Activity {
  const from = start ? Date.parse(start) : Number.NEGATIVE_INFINITY;
  const until = end ? Date.parse(end) : Number.POSITIVE_INFINITY;
  return (moment) => {
    if (moment >= until) return undefined;
    const span = activity ? activity(Math.max(moment, from)) : { from, until };
    if (!span || span.from >= until) return undefined;
    return { from: Math.max(span.from, from), until: Math.min(span.until, until) };
  };
}

const sunTimes = new Map<string, SunTimes>();

/** To a tenth of a degree, so that the zones of a town share the work. */
function sunOn(day: number, place: Point): SunTimes {
  const [latitude, longitude] = [Math.round(place.latitude * 10) / 10, Math.round(place.longitude * 10) / 10];
  const noon = new Date((day + 0.5 - longitude / 360) * DAY);
  return cached(sunTimes, `${day} ${latitude} ${longitude}`, () => getTimes(noon, latitude, longitude));
}

/** Gives the start or the end of a period on a day, which is counted from 1970. */
type Bound = (day: number) => number;

/** How far a time like 16:00:00+01:00 is ahead of UTC. */
const offsetOf = (clock: string) => (clock.endsWith('Z') ? 0 : Number(`${clock[8]}1`) * sinceMidnight(clock.slice(9)));

/** `side` is -1 for a start and 1 for an end. A period may give a time, an event, both or neither. */
function boundsOf(
  side: -1 | 1,
  clock: string | undefined,
  event: DaylightEvent | undefined,
  place: Point,
  offsetsAt: (moment: number) => number[],
): Bound[] {
  const bounds: Bound[] = [];
  if (clock) {
    const time = sinceMidnight(clock.slice(0, 8)) - offsetOf(clock);
    bounds.push((day) => day * DAY + time);
  }
  if (event) {
    bounds.push((day) => {
      const sun = sunOn(day, place);
      // Near the poles the event may not happen, and the whole day counts.
      const moment = sun[SUN[event]]?.getTime() ?? sun.solarNoon.getTime() + (side * DAY) / 2;
      return Math.round(moment / MINUTE) * MINUTE + side * DAYLIGHT_MARGIN;
    });
  }
  if (bounds.length > 0) return bounds;
  // Midnight at whichever offset makes the period longest.
  return [
    (day) => {
      const midnight = (day + (side + 1) / 2) * DAY;
      return midnight + side * Math.max(...offsetsAt(midnight).map((offset) => -side * offset));
    },
  ];
}

/** An end that only the `margins` put after the start is one of the next day. */
function daily(days: DailyPeriod['day'], start: Bound, end: Bound, margins: number): Activity {
  const spans = new Map<number, Span>();
  const spanOn = (day: number): Span => {
    const from = start(day);
    const until = [day, day + 1].map(end).find((moment) => moment > from + margins) ?? end(day + 2);
    return { from, until };
  };
  return (moment) => {
    for (let day = Math.floor(moment / DAY) - 3; ; day++) {
      const span = days.some((one) => one === weekdayOf(day)) && cached(spans, day, () => spanOn(day));
      if (span && span.until > moment) return span;
    }
  };
}

export const isTimed = ({ from, until, limitedApplicability }: ZoneTimes): boolean =>
  (from ?? until ?? limitedApplicability) !== undefined;

/** Undefined for a permanent zone. */
export function activityOf(times: ZoneTimes, place: Point, timeZone: string): Activity | undefined {
  const { from, until, limitedApplicability } = times;
  if (!isTimed(times)) return undefined;
  const periods = limitedApplicability?.map(({ startDateTime, endDateTime, schedule }) => {
    const days = schedule?.flatMap(({ day, startTime, startEvent, endTime, endEvent }) => {
      const offsetsAt = (moment: number) => [0, offsetAt(timeZone, moment), offsetOf(startTime ?? endTime ?? 'Z')];
      const margins = [startEvent, endEvent].filter(Boolean).length * DAYLIGHT_MARGIN;
      return boundsOf(-1, startTime, startEvent, place, offsetsAt).flatMap((start) =>
        boundsOf(1, endTime, endEvent, place, offsetsAt).map((end) => daily(day, start, end, margins)),
      );
    });
    return limited(days && earliest(days), startDateTime, endDateTime);
  });
  return limited(periods && earliest(periods), from, until);
}
