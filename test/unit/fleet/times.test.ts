import assert from 'node:assert/strict';
import { test } from 'uvu';
import { DAYS } from '../../../internal/drones/services/drone/fleet/hours.ts';
import { ALWAYS, openingHours } from '../../../internal/drones/services/drone/fleet/timetable.ts';
import { box, mapAround, randomFrom } from './maps.ts';

const HOUR = 3_600_000;
const at = (time: string) => Date.parse(time.includes('Z') ? time : `${time}Z`);

test('a place is open exactly while its local clock reads a time within its hours', () => {
  const changes = [
    ['Europe/Berlin', '2030-03-31T01:00'],
    ['America/New_York', '2030-11-03T06:00'],
    ['Australia/Lord_Howe', '2030-10-05T15:30'],
    ['America/Santiago', '2030-09-08T04:00'],
    ['Pacific/Kiritimati', '2030-01-03T00:00'],
  ];
  for (let seed = 0; seed < 30; seed++) {
    const random = randomFrom(seed);
    const [timeZone, change] = changes[seed % changes.length]!;
    const clock = (half: number) => `${String(half >> 1).padStart(2, '0')}:${half % 2 ? '30' : '00'}`;
    const periods = [1, 2].map(() => {
      const from = Math.floor(random() < 0.5 ? random(0, 7) : random(0, 48));
      const to = (from + Math.floor(random(1, 48))) % 48 || 48;
      return { days: DAYS.filter((day) => day === 'Su' || random() < 0.5), from: clock(from), to: clock(to) };
    });
    const local = new Intl.DateTimeFormat('en-GB', { timeZone, weekday: 'short', hour: '2-digit', minute: '2-digit' });
    function isOpen(moment: number) {
      const [name, time] = local.format(moment).split(/,? /) as [string, string];
      const today = DAYS.findIndex((day) => name.startsWith(day));
      return periods.some(({ days, from, to }) => {
        const startedToday = days.includes(DAYS[today]!) && time >= from;
        return from < to
          ? startedToday && time < to
          : startedToday || (days.includes(DAYS.at(today - 1)!) && time < to);
      });
    }
    const timetable = openingHours(periods, timeZone)!;
    for (let moment = at(change!) - 30 * HOUR; moment < at(change!) + 30 * HOUR; moment += HOUR / 2) {
      const { from, until } = timetable.spanFrom(moment);
      const where = `seed ${seed} at ${new Date(moment).toISOString()}`;
      assert.equal(from <= moment && moment < until, isOpen(moment), where);
      if (Number.isFinite(from))
        assert.deepEqual([from - 1, from, until - 1, until].map(isOpen), [false, true, true, false], where);
    }
  }
});

test('hours with no break never end', () => {
  const halves = [
    { days: [...DAYS], from: '06:00', to: '18:00' },
    { days: [...DAYS], from: '18:00', to: '06:00' },
  ];
  assert.equal(openingHours(halves, 'Europe/Berlin')!.spanFrom(0), ALWAYS);
});

/** The spans in which a zone is active on some days from Monday, 3 June 2030, as days and times in UTC. */
function activity(properties, days = 2, map = mapAround(48.85, 2.35)) {
  const airspace = map.airspace([map.zone([box(-100, -100, 100, 100)], properties)], { timeZone: 'Europe/Paris' });
  const isActive = (moment: number) => !!airspace.zoneOn([map.point([0, 0])], airspace.activeDuring(moment, moment));
  const start = at('2030-06-03T00:00');
  const flips = isActive(start) ? ['active'] : [];
  for (
    let moment = airspace.nextChange(start);
    moment < start + days * 24 * HOUR;
    moment = airspace.nextChange(moment)
  ) {
    if (isActive(moment) !== isActive(moment - 1)) flips.push(new Date(moment).toISOString().slice(9, 16));
  }
  return flips.join(' ');
}

const daily = (...schedule) => ({ limitedApplicability: [{ schedule }] });

test('a zone is active between its times, and by its daily schedule', () => {
  assert.equal(activity({}), 'active');
  assert.equal(activity({ limitedApplicability: [] }), 'active');
  assert.equal(activity({ from: '2030-06-03T10:00+02:00', until: '2030-06-04T01:00Z' }), '3T08:00 4T01:00');
  assert.equal(
    activity(daily({ day: ['TUE'], startTime: '01:00:00+02:00', endTime: '09:30:00-01:00' })),
    '3T23:00 4T10:30',
  );
  assert.equal(activity(daily({ day: ['SUN'], startTime: '22:00:00Z', endTime: '06:00:00Z' })), 'active 3T06:00');
  const schedule = [{ day: ['ANY'], startTime: '16:00:00Z', endTime: '17:00:00Z' }];
  const period = { startDateTime: '2030-06-04T16:30:00Z', endDateTime: '2030-06-05T16:10:00Z', schedule };
  assert.equal(activity({ limitedApplicability: [period] }, 5), '4T16:30 4T17:00 5T16:00 5T16:10');
});

test('where a schedule leaves doubt, the zone is active for longer', () => {
  assert.equal(activity(daily({ day: ['TUE'] }), 3), '3T22:00 5T00:00');
  // In Paris the sun rises at about 03:50 UTC, and sets at about 19:47.
  assert.match(activity(daily({ day: ['MON'], startEvent: 'SR', endEvent: 'SS' })), /^3T03:[34]\d 3T19:5\d$/);
  assert.match(activity(daily({ day: ['MON'], startEvent: 'SS', endEvent: 'SR' })), /^3T19:3\d 4T0(3:5|4:0)\d$/);
  assert.equal(activity(daily({ day: ['ANY'], startEvent: 'SR', endEvent: 'SS' }), 2, mapAround(78, 15)), 'active');
});

test('a span holds the zones that are active at any moment of it, and a path is clear in their gaps', () => {
  const map = mapAround(48.85, 2.35);
  const hour = (n: number) => at('2030-06-03T00:00') + n * HOUR;
  const zone = (east: number, from: number, until: number) =>
    map.zone([box(east, -100, east + 100, 100)], { from: hour(from), until: hour(until) });
  const airspace = map.airspace([zone(100, 2, 3), zone(400, 4, 5), zone(5000, 0, 9)]);
  const path = [map.point([0, 0]), map.point([1000, 0])];
  const during = (from: number, until: number) => airspace.zoneOn(path, airspace.activeDuring(hour(from), hour(until)));
  assert.deepEqual(
    [during(1, 2), during(1, 2.1), during(3, 4), during(3, 8)],
    [undefined, 'zone 1', undefined, 'zone 2'],
  );
  assert.deepEqual(airspace.clearSpan(path, hour(1.5), HOUR), { from: hour(3), until: hour(4) });
  assert.deepEqual(airspace.clearSpan(path, hour(1.5), 2 * HOUR), { from: hour(5), until: Number.POSITIVE_INFINITY });
  assert.deepEqual(
    [1, 3, 9].map((n) => airspace.nextEnd(hour(n))),
    [hour(3), hour(5), Number.POSITIVE_INFINITY],
  );
});

test.run();
