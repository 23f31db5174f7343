import assert from 'node:assert/strict';
import { test } from 'uvu';
import { fleetFile } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { DroneAssigned, DroneRefused, PackageCreated } from '../../../../streams/delivery/index.ts';
import { droneRig } from '../drone-rig.ts';
import { at, bookingOf, DAY, east, fleetOf, HOUR, MINUTE } from '../samples.ts';

const plain = fleetOf('d1');
const withModel = (changes: object) => ({ models: [{ ...plain.models[0], ...changes }] });
const open = (from: string, to: string, days?: string[]) => ({ hours: [{ days, from, to }] });

/** A wall across the equator, between two longitudes. */
function wall(west: number, east: number, halfLength: number, properties = {}) {
  const ring = [west, east, east, west, west].map((x, i) => [x, i === 2 || i === 3 ? halfLength : -halfLength]);
  const geometry = { type: 'Polygon', coordinates: [ring] };
  const features = [{ type: 'Feature', properties: { name: 'Stadium', ...properties }, geometry }];
  return { zones: { type: 'FeatureCollection', features } };
}

/** The plan, or the failure. */
async function answerTo(fleet: object, booking = {}): Promise<any> {
  const { service, find } = await droneRig(fleetFile.parse({ ...plain, timeZone: 'UTC', ...fleet }));
  await service.when(PackageCreated, bookingOf('1', { pickupTime: at(HOUR), ...booking }));
  const [plan] = service.simulation.emitted(DroneAssigned);
  const [slot] = (await find('d1')).reservations;
  return plan ? { ...plan, slot } : service.simulation.emitted(DroneRefused)[0].failure;
}

const minutes = (from: string, to: string) => Math.round((Date.parse(to) - Date.parse(from)) / 6000) / 10;

test('time on the ground counts in the ETA and in the reservation', async () => {
  const { pickupETA, deliveryETA, slot } = await answerTo(withModel({ pickupMinutes: 2, dropOffMinutes: 3 }));
  assert.deepEqual([pickupETA, minutes(pickupETA, deliveryETA), minutes(slot.from, slot.to)], [at(HOUR), 6.1, 14.5]);
});

test('the reserve is never planned for', async () => {
  assert.equal((await answerTo(withModel({ reserveKm: 25.5 }))).droneId, 'd1');
  assert.equal((await answerTo(withModel({ reserveKm: 25.6 }))).code, 'out_of_range');
});

test('a flight waits for its depot to open, by the clock of the fleet, and is home before it closes', async () => {
  const fleet = { timeZone: 'Europe/Berlin', depots: [{ ...plain.depots[0], ...open('08:00', '09:00') }] };
  assert.equal((await answerTo(fleet)).slot.from, at(7 * HOUR));
  assert.equal((await answerTo(fleet, { pickupTime: at(8 * HOUR - 4 * MINUTE) })).pickupETA, at(8 * HOUR - 4 * MINUTE));
  assert.equal((await answerTo(fleet, { pickupTime: at(8 * HOUR - 3 * MINUTE) })).slot.from, at(DAY + 7 * HOUR));
  assert.equal((await answerTo(fleet, { deadline: at(6 * HOUR) })).code, 'deadline_unreachable');
});

test('a drone reaches a place when it opens, and a refusal says when that is', async () => {
  const millOpen = (...days: string[]) => ({ places: [{ ...plain.places![0], ...open('08:00', '18:00', days) }] });
  assert.equal(minutes(at(8 * HOUR), (await answerTo(millOpen('Tu'), { pickupLocation: 'Mill' })).pickupETA), 0);
  assert.equal(minutes(at(8 * HOUR), (await answerTo(millOpen('Tu'), { dropOffLocation: 'Mill' })).deliveryETA), 0);
  const { code, message } = await answerTo(millOpen('Fr'), { pickupLocation: 'Mill' });
  assert.equal(code, 'no_capacity');
  assert.match(message, /Opening hours .* from 2030-01-04T08:00/);
});

test('hours that never leave time for the flight refuse it', async () => {
  const fleet = { depots: [{ ...plain.depots[0], ...open('08:00', '08:03') }] };
  assert.match((await answerTo(fleet)).message, /never leave time/);
});

test('a detour counts in the distance, the ETA and the range', async () => {
  const { distanceKm, pickupETA, deliveryETA } = await answerTo(wall(0.014, 0.016, 0.01));
  assert.ok(distanceKm > 2.6 && distanceKm < 2.7, `${distanceKm}`);
  assert.equal(minutes(pickupETA, deliveryETA), Math.round(distanceKm * 10) / 10);
  assert.equal((await answerTo({ ...wall(0.014, 0.016, 0.01), ...withModel({ rangeKm: 5 }) })).code, 'out_of_range');
});

test('a place in a zone is refused, unless the zone ends in time', async () => {
  const { code, message } = await answerTo(wall(0.015, 0.025, 0.01));
  assert.deepEqual([code, /"Stadium"/.test(message)], ['restricted_airspace', true]);
  const timed = wall(0.015, 0.025, 0.01, { from: at(0), until: at(2 * HOUR) });
  assert.equal((await answerTo(timed)).slot.from, at(2 * HOUR));
  assert.equal((await answerTo(timed, { deadline: at(2 * HOUR) })).code, 'restricted_airspace');
});

test('a timed zone bends only the flights that it overlaps', async () => {
  const timed = wall(0.014, 0.016, 0.01, { from: at(HOUR + 2 * MINUTE), until: at(2 * HOUR) });
  const distanceAt = async (time: number) => (await answerTo(timed, { pickupTime: at(time) })).distanceKm;
  assert.deepEqual([await distanceAt(HOUR - 2 * MINUTE), await distanceAt(3 * HOUR)], [1.113, 1.113]);
  assert.ok((await distanceAt(HOUR)) > 2.6);
});

test('a booking waits for a zone to end if the way round would miss its deadline', async () => {
  const timed = wall(0.014, 0.016, 0.05, { from: at(0), until: at(HOUR) });
  const { distanceKm, slot } = await answerTo(timed, { deadline: at(HOUR + 5 * MINUTE) });
  assert.deepEqual([distanceKm, slot?.from], [1.113, at(HOUR)]);
});

test('another depot serves a booking that a zone keeps from the nearest', async () => {
  const depots = [...plain.depots, { id: 'far', ...east(0.06) }];
  const drones = [...plain.drones, { id: 'd2', model: 'light', depot: 'far' }];
  assert.equal((await answerTo({ depots, drones, ...wall(-0.001, 0.001, 0.01) })).droneId, 'd2');
});

test.run();
