// Every copy of the gateway answers, whichever of them has the active copy of its service.
import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { book } from '../../../internal/drones/services/ingestion/service.ts';
import { connect } from '../../../internal/platform/client/index.ts';
import { subjectOfCall } from '../../../internal/runtime/api/service.ts';
import { peek, storePath } from '../../../internal/runtime/store/files.ts';
import { ROLL_CALL } from '../../../streams/delivery/drone-link.ts';
import { hoursAhead, request, testFleet, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { add } from './fixtures/till.js';
import { bearer, machine, type System } from './support.ts';

let system: System;
test.after.each(() => system.close());

test('a standby serves the delivery API, and books once through a takeover', async () => {
  system = await testSystem({ fleet: testFleet({ drones: 4 }) });
  const [a, b] = [await machine(system), await machine(system)];
  const [active] = await Promise.all([a.run(), system.run(['package', 'drone', 'delivery'])]);
  await b.run();

  const wanted = { confirmationRequired: 'Picture', pickupTime: hoursAhead(5), metadata: { note: ' kept ', n: null } };
  const key = { 'idempotency-key': 'order-1' };
  const id = await b.book(wanted, key);
  equal(await a.book(wanted, key), id);
  equal((await b.http('POST', '/api/deliveryrequests', request(), key)).status, 422);
  deepEqual((await b.reaches(id, 'scheduled')).metadata, wanted.metadata);
  equal((await b.http('GET', '/api/deliveries/unknown')).status, 404);
  deepEqual(await b.get(`/api/deliveries/${id}/confirmations`), { items: [] });

  // Its first part ends in white space, and JSON makes its last part six times as long.
  const confirmationBlob = `${'p'.repeat(256 * 1024 - 2)} \n${'é'.repeat(900_000)}${'\u0001'.repeat(300_000)}`;
  const photo = { confirmationType: 'Picture', confirmationBlob, geoCoordinates: '47.61,-122.33' };
  for (const gateway of [b, a]) {
    equal((await gateway.http('POST', `/api/deliveries/${id}/confirmations`, photo)).status, 202);
  }
  // The repeat emits nothing, so an answer that was kept for it would outlast the delivery's erasure.
  const answersKept = "SELECT json FROM runtime_answers WHERE about IS NULL AND json LIKE '%47.61%'";
  deepEqual(
    peek(storePath(a.data, 'ingestion'), (db) => db.all(answersKept)),
    [],
  );
  ok((await b.get(`/api/deliveries/${id}/confirmations`)).items[0].confirmationBlob === confirmationBlob);

  const events = await fetch(`${b.url}/api/deliveries/${id}/events`, { headers: { accept: 'text/event-stream' } });
  const change = { pickupTime: hoursAhead(6), deadline: null };
  equal((await b.http('PATCH', `/api/deliveryrequests/${id}`, change)).body.lastChange.revision, 1);
  const nats = await system.nats();
  const submit = async () =>
    (await nats.request('rpc.delivery.submit', JSON.stringify(request()), { timeout: 10_000 })).json<{
      deliveryId: string;
    }>().deliveryId;
  const calls = nats.subscribe(subjectOfCall('ingestion', book), { max: 1 });
  await nats.flush();
  const ids = [id, await b.book(), await submit()];
  const { value: call } = await calls[Symbol.asyncIterator]().next();

  active.child.kill('SIGSTOP');
  const [cancelled, ...booked] = await Promise.all([
    b.http('DELETE', `/api/deliveryrequests/${id}`),
    b.book(),
    b.book(),
  ]);
  equal(cancelled.body.lastChange.revision, 2);
  ids.push(...booked, await submit());
  // It wakes with the calls that were sent to it, and with a request of its own.
  const late = a.book();
  active.child.kill('SIGCONT');
  ids.push(await late);
  // As if the answer to a booking without a key had been lost with the first copy.
  const repeated = await until(async () => {
    const answer = await nats.request(call.subject, call.data, { headers: call.headers, timeout: 5000 });
    return answer.json<{ deliveryId?: string }>().deliveryId;
  }, 'an answer to the repeated call');
  equal(repeated, ids[1]);

  match(await events.text(), /event: delivery\.requested\n[\s\S]*event: delivery\.cancelled\n/);
  for (const gateway of [a, b]) {
    deepEqual((await gateway.get('/api/deliveries')).items.map((it) => it.id).sort(), ids.toSorted());
  }
  // Only the client's key is kept for good.
  deepEqual(
    peek(storePath(b.data, 'ingestion'), (db) => db.all('SELECT key FROM idempotency_keys')),
    [{ key: 'order-1' }],
  );
  const csv = await a.get('/api/deliveries?packageId=p-1', { accept: 'text/csv' });
  equal(csv.trim().split('\n').length, 1 + ids.length);
  equal((await a.get('/api/deadletters')).unavailable, undefined);
});

test("an application's own routes, and a client's calls, take effect once when the active copy dies", async () => {
  system = await testSystem({ fleet: null, env: { QUADRILLE_APP: 'test/e2e/gateways/fixtures/hosted-till.js' } });
  const [a, b] = [await machine(system), await machine(system)];
  const active = await a.run();
  await b.run();
  const client = await connect({ natsUrl: system.broker.url, data: b.data });
  try {
    const key = { 'idempotency-key': 'k' };
    for (const gateway of [a, b]) {
      deepEqual((await gateway.http('POST', '/sales', { amount: 0 }, key)).body, { amount: 0, key: 'k' });
    }
    const ways = [
      async (amount: number) => deepEqual((await b.http('POST', '/sales', { amount })).body, { amount, key: null }),
      async (amount: number) => equal((await b.http('POST', '/events', { amount })).status, 202),
      async (amount: number) => equal((await b.http('POST', `/own/${amount}`)).status, 200),
      (amount: number) => client.call('till', add, { amount }),
    ];
    // It is sent again while it runs.
    equal((await b.http('POST', '/sales', { amount: 1, takes: 1700 })).status, 200);
    let last = 1;
    // Each way has calls in flight when the copy is killed.
    await Promise.all(
      [...ways, ...ways].map(async (send) => {
        while (last < 120) {
          if (last === 60) active.child.kill('SIGKILL');
          await send(++last);
        }
      }),
    );
    const amounts = async () => (await b.get('/sales')).amounts;
    await until(async () => (await amounts()).length > last, 'the events to be handled');
    deepEqual(await amounts(), [...Array(last + 1).keys()]);
  } finally {
    await client.close();
  }
});

test('a gateway that is left over when failover is turned off admits nobody, until it is turned on again', async () => {
  system = await testSystem();
  const [a, b] = [await machine(system), await machine(system)];
  const off = { QUADRILLE_FAILOVER: 'false' };
  const key = (await a.cli(['keys', 'add', '--operator'], off)).stdout.trim();
  await (await a.run()).stop();
  const alone = await a.run(['gateway'], off);
  equal((await a.http('GET', '/api/deadletters', undefined, bearer(key))).status, 200);
  b.start();
  const refusal = await until(() => b.http('GET', '/api/deadletters', undefined, bearer(key)), 'an answer', 40_000);
  equal(refusal.status, 503);
  equal((await a.cli(['keys', 'revoke', key], off)).stdout, 'Revoked.\n');
  await alone.stop();
  await a.run();
  await until(async () => (await b.http('GET', '/readyz')).status === 200, 'the other to be ready');
  equal((await b.http('GET', '/api/deadletters', undefined, bearer(key))).status, 401);
});

test('one simulator flies at a time, and another takes over', async () => {
  system = await testSystem();
  const nats = await system.nats();
  const roles = new Map<string, string>();
  let rollCalls = 0;
  nats.subscribe('quadrille_workers.simulator', {
    callback: (_, message) => void roles.set(...(message.string().split(' ') as [string, string])),
  });
  // A simulator asks for the drones' orders when it starts.
  nats.subscribe(ROLL_CALL, { callback: () => void rollCalls++ });
  await nats.flush();
  const are = (...wanted: string[]) => until(() => `${[...roles.values()]}` === `${wanted}`, `the roles ${wanted}`);
  const start = () => system.run(['simulator'], { QUADRILLE_FAILOVER: 'true' });

  const first = await start();
  await are('active');
  const second = await start();
  await are('active', 'standby');
  equal(rollCalls, 1);
  first.child.kill('SIGSTOP');
  await until(() => rollCalls === 2, 'the second to start');
  first.child.kill('SIGCONT');
  await are('standby', 'active');
  await second.stop();
  await are('active', 'gone');
  equal(rollCalls, 3);
});

test.run();
