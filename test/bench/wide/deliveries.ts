// What an owner does with deliveries that are already booked.
import assert from 'node:assert/strict';
import { fieldIn } from '../load/requests.ts';
import { bookAhead, daysAhead } from './booking.ts';
import { Arrivals, pace, type Scenario, type Size, smallAndLarge, times } from './pace.ts';
import { BOOK, type Outcome, type Rig } from './rig.ts';

const MANY = { count: 3000, width: 64 };

export const reads: Scenario = async (rig) => {
  const read = async (id: string) => {
    const { deliveryId, status } = await rig.get(`/api/deliveries/${id}`);
    assert.deepEqual([deliveryId, status], [id, 'scheduled']);
  };
  const measure = async ({ count, width }: Size) => pace(rig, await bookAhead(rig, count), width, read);
  return [await smallAndLarge(rig, 'Read a delivery', measure, MANY)];
};

/** Reads a page of deliveries, which must hold some, all matching the filter, newest first. */
export async function listed(rig: Rig, filter: Record<string, string>) {
  const { items } = await rig.get(`/api/deliveries?${new URLSearchParams(filter)}`);
  assert(items.length > 0, `nothing matches ${JSON.stringify(filter)}`);
  let before = filter.cursor ?? '~';
  for (const { id, ownerId, status } of items) {
    assert(id < before && ownerId === (filter.ownerId ?? ownerId) && status === (filter.status ?? status), id);
    before = id;
  }
  return items;
}

export const lists: Scenario = async (rig) => {
  const listing = (operation: string, filter: Record<string, string>, pages: number) => {
    const measure = ({ count, width }: Size) => pace(rig, times(count), width, () => listed(rig, filter));
    return smallAndLarge(rig, operation, measure, { count: pages, width: 16 });
  };
  return [await listing('List 50', {}, 500), await listing("List 50 of an owner's", { ownerId: 'owner-0' }, 300)];
};

/** Timed from the request to the event that announces the change. A sample is then read back. */
async function changing(rig: Rig, { count, width }: Size, outcome: Outcome, change: (id: string) => Promise<unknown>) {
  const [ids, changed] = [await bookAhead(rig, count), new Arrivals()];
  rig.onOutcome = (heard, event) => heard === outcome && changed.note(fieldIn(event, 'subject'));
  const result = await pace(rig, ids, width, change, (id) => changed.of(id));
  rig.onOutcome = undefined;
  for (const id of ids.slice(-20)) assert.equal((await rig.get(`/api/deliveries/${id}`)).lastChange.status, 'applied');
  return result;
}

export const cancel: Scenario = async (rig) => {
  const change = (id: string) => rig.http('DELETE', `${BOOK}/${id}`);
  return [await smallAndLarge(rig, 'Cancel', (size) => changing(rig, size, 'cancelled', change), MANY)];
};

export const reschedule: Scenario = async (rig) => {
  const change = (id: string) => rig.http('PATCH', `${BOOK}/${id}`, { pickupTime: daysAhead(86 + 4 * Math.random()) });
  return [await smallAndLarge(rig, 'Reschedule', (size) => changing(rig, size, 'rescheduled', change), MANY)];
};
