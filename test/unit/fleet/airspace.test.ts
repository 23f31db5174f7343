import assert from 'node:assert/strict';
import geodesic from 'geographiclib-geodesic';
import { test } from 'uvu';
import { box, clearanceFrom, mapAround, type Polygon, ragged, randomFrom, slowPlanner, star, type XY } from './maps.ts';

const SEEDS = Number(process.env.SEEDS ?? 20);
const NOON = Date.parse('2030-06-03T12:00:00Z');
const HOUR = 3_600_000;
const seattle = mapAround(47.6, -122.3);
const ORIGINS = [seattle, mapAround(0, 0), mapAround(-16.8, 179.999), mapAround(78.2, 15.6), mapAround(-45, -70)];

function routeOn(map, airspace, from: XY, to: XY, moment = NOON) {
  return airspace.route(map.point(from), map.point(to), airspace.activeDuring(moment, moment));
}

const routeRound = (features, from: XY, to: XY) => routeOn(seattle, seattle.airspace(features), from, to);

/** Checks that the route keeps 5 m from every polygon and has the length that it states. Returns that in metres. */
function measured(map, polygons: Polygon[], route, from: XY, to: XY): number {
  const path: XY[] = [from, ...route.waypoints.map(map.xy), to];
  const clearance = clearanceFrom(polygons);
  let metres = 0;
  for (const [i, next] of path.slice(1).entries()) {
    assert.ok(clearance(path[i]!, next) >= 5, `${clearance(path[i]!, next)} m from a zone`);
    metres += Math.hypot(next[0] - path[i]![0], next[1] - path[i]![1]);
  }
  assert.ok(Math.abs(metres - route.km * 1000) < 0.5, `${metres} m, said to be ${route.km} km`);
  return metres;
}

function randomPolygon(random): Polygon {
  const centre: XY = [random(-1200, 1200), random(-1200, 1200)];
  const radii = (count: number, least: number, most: number) =>
    Array.from({ length: count }, () => random(least, most));
  const kind = random();
  const [x, y] = centre.map((metres) => Math.round(metres / 400) * 400) as XY;
  const rings =
    kind < 0.2
      ? [box(x, y, x + 400, y + 400)] // On a grid, so that they touch.
      : kind < 0.4
        ? [star(centre, radii(6, 600, 700)), star(centre, radii(6, 150, 480))]
        : kind < 0.5
          ? [star(centre, [700, 2, 700, 2], random(0, 7))]
          : kind < 0.6
            ? [Array.from({ length: 5 }, (): XY => [x + random(-500, 500), y + random(-500, 500)]).slice(0, 4)]
            : [star(centre, radii(Math.floor(random(3, 12)), 40, 800), random(0, 7))];
  return rings.map((ring) => (random() < 0.5 ? ring.toReversed() : ring));
}

test('no path enters an active zone, and none is longer than one that keeps 21 m clear', () => {
  const seen = { straight: 0, detour: 0, blocked: 0 };
  for (let seed = 1; seed <= SEEDS; seed++) {
    const random = randomFrom(seed);
    const map = ORIGINS[seed % ORIGINS.length]!;
    const drawn = Array.from({ length: 8 }, () => ({ polygon: randomPolygon(random), until: random(-1, 3) }));
    const airspace = map.airspace(
      drawn.map(({ polygon, until }) => map.zone(polygon, until < 1 ? { until: Math.round(NOON + until * HOUR) } : {})),
    );
    const active = drawn.filter(({ until }) => until > 0).map(({ polygon }) => polygon);
    const slow = slowPlanner(active, 21);
    for (let trip = 0; trip < 10; trip++) {
      const [from, to] = [0, 1].map((): XY => [random(-1600, 1600), random(-1600, 1600)]) as [XY, XY];
      const route = routeOn(map, airspace, from, to);
      const metres = route.kind === 'clear' ? measured(map, active, route, from, to) : Number.POSITIVE_INFINITY;
      assert.ok(metres <= slow(from, to) + 0.1, `seed ${seed}, trip ${trip}: ${metres} m`);
      if (route.kind === 'clear') {
        const path = [map.point(from), ...route.waypoints, map.point(to)];
        assert.equal(airspace.zoneOn(path, airspace.activeDuring(NOON, NOON)), undefined);
      }
      seen[route.kind === 'blocked' ? 'blocked' : route.waypoints.length > 0 ? 'detour' : 'straight']++;
    }
  }
  for (const [kind, count] of Object.entries(seen)) assert.ok(count > SEEDS / 2, `only ${count} were ${kind}`);
});

test('among ragged zones a path keeps clear, is about as long both ways, and does not depend on earlier questions', () => {
  for (let seed = 1; seed <= SEEDS / 10; seed++) {
    const random = randomFrom(seed);
    const anywhere = (): XY => [random(-2500, 2500), random(-2500, 2500)];
    const polygons = Array.from({ length: 12 }, () => [ragged(random, anywhere(), random(200, 700), 300)]);
    const features = polygons.map((polygon) => seattle.zone(polygon));
    const [airspace, other] = ['UTC', 'Asia/Tokyo'].map((timeZone) => seattle.airspace(features, { timeZone }));
    const clearance = clearanceFrom(polygons);
    const trips = Array.from({ length: 60 }, () => [anywhere(), anywhere()] as const);
    const routes = trips.map(([from, to]) => routeOn(seattle, airspace, from, to));
    for (const [i, [from, to]] of [...trips.entries()].reverse()) {
      const route = routes[i];
      assert.deepEqual(routeOn(seattle, other, from, to), route);
      if (route.kind === 'clear') {
        measured(seattle, polygons, route, from, to);
        assert.ok(Math.abs(routeOn(seattle, airspace, to, from).km / route.km - 1) < 0.02, `seed ${seed}, trip ${i}`);
      } else if (route.at !== 'between') {
        const end = route.at === 'from' ? from : to;
        assert.ok(clearance(end, end) <= 21);
      }
    }
  }
});

test('a way round a square has its two corners as waypoints', () => {
  const square = [box(-500, -400, 500, 600)];
  const route = routeRound([seattle.zone(square)], [-2000, 0], [2000, 0]);
  assert.deepEqual(route.waypoints.flatMap(seattle.xy).map(Math.round), [-511, -411, 511, -411]);
});

test('a blocked route names the zone, and says where it is', () => {
  const ring = seattle.zone([box(-900, -900, 900, 900), box(-500, -500, 500, 500)], { name: 'moat' });
  assert.deepEqual(routeRound([ring], [700, 0], [2000, 0]), { kind: 'blocked', zone: 'moat', at: 'from' });
  assert.deepEqual(routeRound([ring], [2000, 0], [700, 0]), { kind: 'blocked', zone: 'moat', at: 'to' });
  assert.deepEqual(routeRound([ring], [2000, 0], [0, 0]), { kind: 'blocked', zone: 'moat', at: 'between' });
  assert.deepEqual(routeRound([ring], [-400, 0], [400, 100]).waypoints, []);
});

test('zones that touch leave no way between them, and the parts of a multipolygon may', () => {
  const sides = [box(-600, -600, 500, -500), box(500, -600, 600, 500), box(-500, 500, 600, 600)].map((it) => [it]);
  const fence = (gap: number) => [...sides, [box(-600, -500 + gap, -500, 600)]];
  const closed = fence(0).map((polygon) => seattle.zone(polygon));
  assert.equal(routeRound(closed, [0, 0], [2000, 0]).at, 'between');
  const open = { geometry: { type: 'MultiPolygon', coordinates: fence(40).map(seattle.rings) } };
  assert.ok(measured(seattle, fence(40), routeRound([open], [0, 0], [2000, 0]), [0, 0], [2000, 0]) < 3900);
});

test('a path finds its way out of a spiral', () => {
  const arm = (offset: number) =>
    Array.from({ length: 200 }, (_, i) => star([0, 0], [200 + offset + i * 5], i / 10)[0]!);
  const spiral = [[...arm(0), ...arm(60).reverse()]];
  const route = routeRound([seattle.zone(spiral)], [0, 0], [3000, 0]);
  assert.ok(measured(seattle, [spiral], route, [0, 0], [3000, 0]) > 8000);
});

test('a way round a circle is within a percent of the shortest', () => {
  for (const radius of [1, 300, 3500, 40_000]) {
    const circle = { geometry: { type: 'Point', coordinates: seattle.position([0, 0]), extent: { radius } } };
    const away = 2 * radius + 1000;
    const route = routeRound([circle], [-away, 0], [away, 0]);
    const shortest = 2 * Math.sqrt(away ** 2 - radius ** 2) + 2 * radius * Math.asin(radius / away);
    const path = [[-away, 0], ...route.waypoints.map(seattle.xy), [away, 0]];
    const toCentre = clearanceFrom([[[[0, 0]]]]);
    assert.ok(path.slice(1).every((to, i) => toCentre(path[i], to) >= radius + 4.5));
    assert.ok(route.km * 1000 > shortest && route.km * 1000 < shortest * 1.01, `${route.km} km round ${radius} m`);
  }
});

const north = mapAround(70, 20);
const strip = (south: number, top: number, west = 19, east = 21) => ({
  geometry: { type: 'Polygon', coordinates: [box(west, south, east, top)] },
});

test('a long edge counts both as a geodesic and as a straight line in degrees', () => {
  // At its middle, the geodesic lies over 300 m north of the parallel.
  const airspace = north.airspace([strip(70, 70.1)]);
  const at = (latitude: number) => {
    const point = { latitude, longitude: 20 };
    return airspace.route(point, point, airspace.activeDuring(NOON, NOON)).kind;
  };
  assert.deepEqual([69.9995, 70.0005, 70.102, 70.104].map(at), ['clear', 'blocked', 'blocked', 'clear']);
});

test('a long leg gets waypoints if a straight line in degrees would enter a zone', () => {
  const airspace = north.airspace([strip(69.99, 70.001, 19.99, 20.01)]);
  const [from, to] = [19, 21].map((longitude) => ({ latitude: 70, longitude }));
  const route: any = airspace.route(from!, to!, airspace.activeDuring(NOON, NOON));
  assert.ok(Math.abs(route.km * 1000 - geodesic.Geodesic.WGS84.Inverse(70, 19, 70, 21).s12!) < 1);
  const overZone = route.waypoints.filter(({ longitude }) => Math.abs(longitude - 20) < 0.2);
  assert.ok(overZone.length >= 2 && overZone.every(({ latitude }) => latitude > 70.002));
});

test('a zone over a pole is flown round', () => {
  const pole = mapAround(90, 0);
  const circle = { geometry: { type: 'Point', coordinates: [0, 90], extent: { radius: 1000 } } };
  const route = routeOn(pole, pole.airspace([circle]), [-3000, 0], [3000, 0]);
  assert.ok(measured(pole, [[star([0, 0], Array(90).fill(1000))]], route, [-3000, 0], [3000, 0]) < 6400);
});

test('zones out of range cost nothing, and too many in range are refused', () => {
  const dots = (count: number, east: number, properties = {}) =>
    Array.from({ length: count }, (_, i) => seattle.zone([box(east, i * 10, east + 5, i * 10 + 5)], properties));
  assert.equal(seattle.airspace(dots(1001, 150_000)).isEmpty, true);
  assert.throws(() => seattle.airspace(dots(1001, 0)), /1001 polygons and circles .* the limit is 1000/);
  assert.throws(() => seattle.airspace(dots(301, 0, { until: NOON })), /301 timed .* the limit is 300/);
  const shuffled = star([0, 0], Array(400).fill(900)).map((_, i, ring) => ring[(i * 171) % 400]!);
  assert.throws(() => seattle.airspace([seattle.zone([shuffled])]), /check that its positions are in order/);
  const continent = { properties: { name: 'all' }, ...strip(40, 60, -140, -100) };
  assert.throws(() => seattle.airspace([continent]), /"all" is over 2000 km across/);
});

test.run();
