import assert from 'node:assert/strict';
import { test } from 'uvu';
import { Airspace } from '../../../internal/drones/services/drone/fleet/airspace/airspace.ts';
import { Roster } from '../../../internal/drones/services/drone/scheduling/roster.ts';
import { box, clearanceFrom, mapAround, randomFrom, star, type XY } from './maps.ts';

const map = mapAround(47.6, -122.3);
const square = box(-500, -500, 500, 500);

const routeOn = (airspace, from: XY, to: XY, on = map) =>
  airspace.route(on.point(from), on.point(to), airspace.activeDuring(0, 0));

test('a zone that is listed twice, as for two heights, is flown round like one', () => {
  for (const ring of [square, star([0, 0], Array(12).fill(500))]) {
    const [once, twice] = [[ring], [ring, ring]].map((rings) => map.airspace(rings.map((it) => map.zone([it]))));
    for (const from of star([0, 0], Array(16).fill(2000), 0.1)) {
      const [expected, route] = [once, twice].map((airspace) => routeOn(airspace, from, [-from[0], -from[1]]));
      assert.ok(Math.abs(route.km - expected.km) < 0.001, `${route.km} km for ${expected.km}`);
      assert.equal(route.waypoints.length, expected.waypoints.length);
    }
  }
});

test('a path keeps clear of specks, slivers, and rings with repeated or collinear corners', () => {
  const rings: XY[][] = [
    box(0, 0, 0.01, 0.01),
    box(-1, -1, 1, 1),
    box(0, -400, 0.01, 400),
    [-400, 0, 400].map((north) => [0, north]),
    square.flatMap((corner) => [corner, corner]),
    [0, 2, 1, 3].map((i) => square[i]!),
    [...square, ...square],
    [...square, ...square.toReversed()],
  ];
  for (const on of [map, mapAround(-16.8, 180), mapAround(89.9, 0)]) {
    for (const ring of rings) {
      const { waypoints } = routeOn(on.airspace([on.zone([ring])]), [-2000, 0], [2000, 0], on);
      const path: XY[] = [[-2000, 0], ...waypoints.map(on.xy), [2000, 0]];
      for (const [i, to] of path.slice(1).entries()) assert.ok(clearanceFrom([[ring]])(path[i]!, to) >= 5, `${ring}`);
    }
  }
});

test('a ring with very many fine teeth is flown round', () => {
  const teeth = Array.from({ length: 12_000 }, (_, i): XY => [(i % 2) * 30, i / 10]);
  const airspace = map.airspace([map.zone([[...teeth, [-500, 9000], [-500, 0]]])]);
  assert.ok(routeOn(airspace, [-2000, 500], [2000, 500]).km > 4.1);
});

test('a further ring that is not within the first is an area, and no hole', () => {
  const [apart, around] = [box(2000, -500, 3000, 500), box(-4000, -4000, 4000, 4000)];
  for (const second of [apart, around]) {
    assert.equal(routeOn(map.airspace([map.zone([square, second])]), [2200, 0], [2800, 0]).kind, 'blocked');
  }
});

test('zones that would take minutes to prepare or to look up are refused', () => {
  const random = randomFrom(1);
  const scribble = Array.from({ length: 600 }, (): XY => [random(0, 300), random(0, 300)]);
  assert.throws(() => map.airspace([map.zone([[...scribble, [50_000, 0]]])]), /check that its positions are in order/);
  const holes = Array.from({ length: 1001 }, (_, i) => box(i * 50, 0, i * 50 + 40, 40));
  assert.throws(() => map.airspace([map.zone([box(-99, -99, 60_000, 99), ...holes])]), /more than 1000 holes/);

  const schedule = Array(200).fill({ day: ['ANY'], startTime: '08:00:00Z', endTime: '09:00:00Z' });
  const timed = (periods: number) => map.zone([square], { limitedApplicability: Array(periods).fill({ schedule }) });
  assert.throws(() => map.airspace([timed(3)]), /has more than 500 periods/);
  assert.throws(() => map.airspace(Array(26).fill(timed(2))), /10400 periods .* the limit is 10000/);

  let geometry: object = map.zone([square]).geometry;
  for (let i = 0; i < 20_000; i++) geometry = { type: 'GeometryCollection', geometries: [geometry] };
  assert.throws(() => map.fleet([{ geometry }]), /nested too deeply/);
});

test('a time under another name is refused, as the zone would be permanent', () => {
  for (const name of ['start', 'End', 'valid_from', 'endDateTime', 'to']) {
    assert.throws(() => map.fleet([map.zone([square], { [name]: '2030-06-03T12:00:00Z' })]), /from and until/);
  }
  assert.equal(map.fleet([map.zone([square], { start: 'North gate', end: null })]).zones!.features.length, 1);
});

function isActive(on, period, moment: string) {
  const airspace = on.airspace([on.zone([square], { limitedApplicability: [{ schedule: [period] }] })]);
  return airspace.activeDuring(Date.parse(moment), Date.parse(moment)).active[0];
}

test('a daily period with one time runs to midnight at the offset of that time', () => {
  assert.equal(isActive(map, { day: ['MON'], startTime: '08:00:00-07:00' }, '2030-06-03T23:00-07:00'), true);
  assert.equal(isActive(map, { day: ['MON'], endTime: '12:00:00+09:00' }, '2030-06-03T01:00+09:00'), true);
});

test('a zone from sunset to sunrise is active at night, however short the day', () => {
  for (const latitude of [67.3, 67.4, 67.5, 68, 68.5, 69]) {
    for (let day = 1; day <= 31; day++) {
      const night = { day: ['ANY'], startEvent: 'SS', endEvent: 'SR' };
      const moment = `2030-12-${String(day).padStart(2, '0')}T20:00Z`;
      assert.equal(isActive(mapAround(latitude, 0), night, moment), true, `${latitude} ${moment}`);
    }
  }
});

test('the zones in use stay prepared through dry runs', () => {
  const [inUse, ...tried] = [1, 2, 3, 4].map((i) => map.fleet([map.zone([box(i, i, 900, 900)])]));
  const roster = new Roster(inUse);
  for (const fleet of tried) roster.become(roster.become(new Roster(fleet)));
  const cornerOf = (airspace) => routeOn(airspace, [-900, 400], [2000, 400]).waypoints[0];
  assert.equal(
    cornerOf(Airspace.of({ ...structuredClone(inUse!), timeZone: 'Asia/Tokyo' })),
    cornerOf(roster.airspace),
  );
});

test.run();
