// Loads that aim every request at one spot of an index or a calendar.
import assert from 'node:assert/strict';
import { placeAt } from '../load/city.ts';
import { bookByHttp, daysAhead } from './booking.ts';
import { type Scenario, type Size, smallAndLarge } from './pace.ts';
import type { Rig } from './rig.ts';

const FILL = { count: 2000, width: 256 };
const NEARLY_ALL = 0.95;

export const sameMinute: Scenario = async (rig) => {
  const pickupTime = daysAhead(100);
  const change = () => ({ pickupTime, deadline: null });
  return [await smallAndLarge(rig, 'Book, all for one minute', (size) => bookByHttp(rig, size, { change }))];
};

/** Long trips with large packages fill the heavy drones' window. Returns a way to send more, which find nothing. */
export async function fillHeavyDrones(rig: Rig, pickupTime: string, deadline: string | null) {
  const change = ({ packageInfo }) => {
    const [east, north] = [4 + 8 * Math.random(), 4 + 16 * Math.random()];
    const trip = { pickupLocation: placeAt(east, north), dropOffLocation: placeAt(east + 16, north) };
    return { ...trip, pickupTime, deadline, packageInfo: { ...packageInfo, size: 'Large', weight: 20 } };
  };
  async function book(size: Size) {
    const before = rig.refused;
    const result = await bookByHttp(rig, size, { change, refusal: deadline ? 'deadline_unreachable' : 'no_capacity' });
    return { ...result, share: (rig.refused - before) / size.count };
  }
  while ((await book(FILL)).share < NEARLY_ALL);
  return async (size: Size) => {
    const result = await book(size);
    assert(result.share > 0.5, 'a full fleet took most of the bookings');
    return result;
  };
}

export const fullFleet: Scenario = async (rig) => [
  await smallAndLarge(rig, 'Refuse, as the fleet is full', await fillHeavyDrones(rig, daysAhead(110), null)),
];

export const onePackage: Scenario = async (rig) => {
  let lastTag = '';
  const change = ({ packageInfo }) => {
    lastTag = packageInfo.tag;
    return { ownerId: 'one-owner', packageInfo: { ...packageInfo, packageId: 'one-package' } };
  };
  const row = await smallAndLarge(rig, 'Book, all with one package id', (size) => bookByHttp(rig, size, { change }));
  await bookByHttp(rig, { count: 1, width: 1 }, { change });
  assert.equal((await rig.get('/api/packages/one-package')).tag, lastTag);
  return [row];
};
