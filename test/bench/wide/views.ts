// The console's requests, each with a check of its answer.
import assert from 'node:assert/strict';
import { figure, median, printTable } from '../report.ts';
import { listed } from './deliveries.ts';
import { millisecondsOf, restart, traceByCli } from './operating.ts';
import { times } from './pace.ts';
import { BOOK, type Rig } from './rig.ts';

export const DRONE_PAGE = 250;
const DEAD_LETTERS = 10_000;
const CAUSES = 20;
const RUNS = 5;

export const views = (rig: Rig) => ({
  status: async () => assert((await rig.get('/api/status')).services.every(({ state }) => state === 'up')),
  delivery: async (id: string) => assert.equal((await rig.get(`/api/deliveries/${id}`)).deliveryId, id),
  trace: async (id: string) =>
    assert((await rig.get(`/api/deliveries/${id}/trace`)).hops.some(({ type }) => type === 'delivery.scheduled')),
  drones: async (cursor: number) =>
    assert.equal((await rig.get(`/api/drones?limit=${DRONE_PAGE}&cursor=${cursor}`)).items[0].id, `drone-${cursor}`),
});

/** Times every view of a full store. The `oldest` deliveries are the farthest from the newest end of each index. */
export async function timeViews(rig: Rig, [oldest = '', cancelled = '', ...others]: string[]) {
  const { sandbox, get } = rig;
  const { ownerId } = await get(`/api/deliveries/${cancelled}`);
  await rig.http('DELETE', `${BOOK}/${cancelled}`);
  await sandbox.until('the cancel', () => listed(rig, { status: 'cancelled' }));

  for (const n of times(DEAD_LETTERS)) {
    const request = { ownerId, pickupLocation: 'a', dropOffLocation: 'b', [`field${'x'.repeat(n % CAUSES)}`]: n };
    rig.publish(
      'delivery.submit',
      JSON.stringify({ ...request, packageInfo: { packageId: 'p', size: 'Small', weight: 1 } }),
    );
  }
  const groups = async () => {
    const { items } = await get('/api/deadletters/groups');
    assert.deepEqual(
      items.map(({ count }) => count),
      Array(CAUSES).fill(DEAD_LETTERS / CAUSES),
    );
    return items;
  };
  await sandbox.until(`${DEAD_LETTERS} dead letters`, groups, 120_000);
  const [{ cause, latestId }] = await groups();
  const letters = async (filter = {}) =>
    assert.equal((await get(`/api/deadletters?${new URLSearchParams(filter)}`)).items.length, 50);

  const view = views(rig);
  const requests = {
    // The gateway keeps a status for half a second, so only the slowest run is a fresh one.
    Status: view.status,
    Flow: async () => assert.match(JSON.stringify(await get('/api/flow')), /delivery\.scheduled/),
    Deliveries: () => listed(rig, {}),
    'Deliveries of an owner': () => listed(rig, { ownerId }),
    'Deliveries with a common status': () => listed(rig, { status: 'scheduled' }),
    'Deliveries with a rare status': () => listed(rig, { status: 'cancelled' }),
    'Deliveries that are pending': async () =>
      assert.deepEqual((await get('/api/deliveries?status=pending')).items, []),
    'Deliveries of an owner, with a common status': () => listed(rig, { ownerId, status: 'scheduled' }),
    'Deliveries of an owner, with a rare status': () => listed(rig, { ownerId, status: 'cancelled' }),
    'Deliveries, the last page': () => listed(rig, { cursor: others.toSorted().at(-1) ?? '' }),
    'One delivery': () => view.delivery(oldest),
    'Its trace': () => view.trace(oldest),
    'Dead-letter groups': groups,
    'Dead letters': () => letters(),
    'Dead letters of one cause': () => letters({ service: 'ingestion', cause }),
    'One dead letter': async () => assert.equal((await get(`/api/deadletters/${latestId}`)).cause, cause),
    Drones: () => view.drones(0),
    'One drone': async () => {
      const { droneId, pickupETA } = await get(`/api/deliveries/${oldest}`);
      const { reservations } = await get(`/api/drones/${droneId}`);
      assert(
        reservations.some(({ deliveryId }) => deliveryId === oldest),
        `no reservation for ${pickupETA}`,
      );
    },
    '`quadrille trace`, with the start of Node': () => traceByCli(rig, oldest),
  };
  const rows: (string | number)[][] = [];
  for (const [name, request] of Object.entries(requests)) {
    const taken = await millisecondsOf(request, RUNS);
    rows.push([name, median(taken), Math.max(...taken)]);
  }
  rows.push(['The drone service, from kill -9 to a booking', await restart(rig, 'drone')]);
  await rig.driver.audit();
  const title = `With ${figure(rig.driver.sent)} deliveries and ${figure(DEAD_LETTERS)} dead letters stored`;
  printTable(title, ['Request', `Median of ${RUNS}, ms`, 'Slowest, ms'], rows);
}
