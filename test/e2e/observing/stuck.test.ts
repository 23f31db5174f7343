import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'uvu';
import { systemStatus } from '../../../internal/platform/inspect/status.ts';
import { trace as traceSchema } from '../../../internal/platform/inspect/trace.ts';
import { folderWith } from '../../support/files.ts';
import { hoursAhead, request, testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const system = await testSystem();
const running = {};

test.before(async () => {
  running.gateway = await system.run(['gateway']);
});
test.after(() => system.close());

let hours = 1;
const book = (tag = 'books', changes = {}) =>
  system.book({ pickupTime: hoursAhead(hours++), packageInfo: { ...request().packageInfo, tag }, ...changes });
const traceOf = async (id) => traceSchema.parse(await system.get(`/api/deliveries/${id}/trace`));
const waitsOnlyFor = (id, expected) =>
  until(async () => {
    const waits = (await traceOf(id)).waits.map(({ service, reason, subject }) => `${service} ${reason} ${subject}`);
    deepEqual(waits, expected);
    return true;
  }, `${id} to settle`);

/** The wait with that service and reason, once there is one. */
const waitOf = (id, service, reason) =>
  until(async () => {
    const { waits } = await traceOf(id);
    const found = waits.find((wait) => wait.service === service && wait.reason === reason);
    if (!found) throw new Error(JSON.stringify(waits));
    return found;
  }, `${service} to be ${reason}`);

const attention = (pattern) =>
  until(async () => {
    const status = systemStatus.parse(await system.get('/api/status'));
    match(status.attention.join('\n'), pattern);
    return status;
  }, `status to say ${pattern}`);

let first: string;

test('not running: a built-in service that has never run owes its event', async () => {
  first = await book();
  const wait = await waitOf(first, 'package', 'not_running');
  const { hops, partial, status } = await traceOf(first);
  deepEqual([wait.subject, wait.owes, wait.since], ['delivery.requested', ['delivery.package.created'], hops[0].time]);
  deepEqual([partial, status], [true, 'unknown']);
  const { code, stdout } = await system.cli(['status']);
  equal(code, 1);
  match(stdout, /^package +down .*package is not running, and has never run/ms);
});

test('timer: the delivery service waits for the drone service, which is the one at fault', async () => {
  running.others = await system.run(['package', 'delivery', 'notifier', 'test/e2e/observing/fixtures/awkward.mjs']);
  const wait = await waitOf(first, 'delivery', 'timer');
  match(wait.explanation, /waiting for delivery.drone.assigned or delivery.drone.refused, until its booking-timeout/);
  ok(Date.parse(wait.due) > Date.now());
  await waitOf(first, 'drone', 'not_running');
  await waitsOnlyFor(first, ['drone not_running delivery.package.created', 'delivery timer timer:booking-timeout']);
});

test('mission: a scheduled delivery shows its tree, and waits only for its drone', async () => {
  running.drone = await system.run(['drone']);
  const { pickupETA, droneId } = await system.reaches(first, 'scheduled');
  const trace = await until(async () => {
    const found = await traceOf(first);
    return found.waits.length === 1 && found;
  }, 'all to have heard');
  deepEqual(
    trace.hops.map(({ depth, service, type }) => `${depth} ${service} ${type}`),
    [
      '0 ingestion delivery.requested',
      '1 package delivery.package.created',
      '2 drone delivery.drone.assigned',
      '3 delivery delivery.scheduled',
    ],
  );
  equal(
    trace.hops.reduce((sum, hop) => sum + hop.sinceParentMs, 0),
    trace.hops[3].sinceStartMs,
  );
  deepEqual([trace.waits[0].reason, trace.waits[0].due, trace.partial], ['mission', pickupETA, false]);
  const { stdout } = await system.cli(['trace', first]);
  match(stdout, new RegExp(`is scheduled.*\\+\\d+ m?s +delivery +└ delivery.scheduled.*waiting for ${droneId}`, 's'));
  const { code, stdout: table } = await system.cli(['status']);
  deepEqual([code, /^awkward +up .*Nothing needs attention/ms.test(table)], [0, true], table);
});

test('a finished delivery waits for nothing, and an unknown one is refused', async () => {
  const id = await book('books', { dropOffLocation: 'Atlantis' });
  await system.reaches(id, 'failed');
  await waitsOnlyFor(id, []);
  equal((await system.http('GET', '/api/deliveries/nothing/trace')).status, 404);
  const { code, stderr } = await system.cli(['trace', 'nothing']);
  deepEqual([code, stderr], [1, 'quadrille: Nothing is known of "nothing".\n']);
});

test('join: an early confirmation waits for the drop-off', async () => {
  const id = await book('books', { confirmationRequired: 'Voice' });
  await system.http('POST', `/api/deliveries/${id}/confirmations`, {
    confirmationType: 'Voice',
    confirmationBlob: 'x',
  });
  match((await waitOf(id, 'delivery', 'join')).explanation, /waiting for the drop-off, until its handover join/);
});

test('with a service down, its events come from the stream, and it owes only what it has not handled', async () => {
  const manager = await (await system.nats()).jetstreamManager();
  const consumers = async () => (await manager.consumers.list('DELIVERY').next()).map(({ name }) => name);
  const late = await book();
  await system.reaches(late, 'scheduled');
  await running.drone.stop();
  const [stuck, before] = [await book(), await consumers()];
  const wait = await waitOf(stuck, 'drone', 'not_running');
  deepEqual(
    [wait.explanation, wait.behind],
    ['drone is not running, and has not handled delivery.package.created.', 1],
  );
  const { hops, unavailable } = await traceOf(late);
  deepEqual([hops.map(({ foundIn }) => foundIn), unavailable], [['store', 'store', 'stream', 'store'], ['drone']]);
  await waitsOnlyFor(late, ['drone not_running delivery.drone.departed']);
  deepEqual(await consumers(), before);
  await attention(/drone is not running, with 1 message waiting/);
});

test('behind: events queue for a slow service', async () => {
  await book('hang');
  const id = await book('hang');
  await until(async () => (await waitOf(id, 'awkward', 'behind')).behind === 2, 'the queue to hold those two');
  match((await waitOf(id, 'awkward', 'behind')).explanation, /handle delivery.requested: it is behind by 2 messages/);
});

test('retrying: with the attempt, the error and the next try', async () => {
  const wait = await waitOf(await book('fail'), 'awkward', 'retrying');
  equal(
    wait.explanation,
    `awkward is retrying delivery.requested, and attempt ${wait.attempts} failed: ${wait.error}.`,
  );
  deepEqual([wait.error, wait.attempts >= 1, wait.due > wait.since], ['the ledger is locked', true, true]);
  await attention(/awkward is retrying 1 message/);
});

test('dead-lettered: with the letter to replay, and its reason harmless on a terminal', async () => {
  const id = await book('reject');
  const { deadLetterId } = await waitOf(id, 'awkward', 'dead_lettered');
  equal((await system.get(`/api/deadletters/${deadLetterId}`)).key, id);
  const { stdout } = await system.cli(['trace', id]);
  ok(stdout.includes('no such account \\u001b[2J') && stdout.includes(`deadletters replay ${deadLetterId}`), stdout);
  await attention(/awkward has 1 dead letter\./);

  const { data } = (await traceOf(id)).hops[0].event;
  const edited = { ...data, packageInfo: { ...data.packageInfo, tag: 'books' } };
  const file = join(folderWith({ 'edited.json': JSON.stringify(edited) }), 'edited.json');
  equal((await system.cli(['deadletters', 'replay', deadLetterId, '--edit', file])).code, 0);
  await until(async () => (await traceOf(id)).waits.every(({ service }) => service !== 'awkward'), 'the replay');
  equal((await system.get(`/api/deadletters/${deadLetterId}/outcome`)).state, 'replayed');
  ok((await traceOf(id)).hops.every(({ type }) => !type.startsWith('quadrille.')));
});

test('paused: the other side is unreachable', async () => {
  equal((await waitOf(await book('unreachable'), 'awkward', 'paused')).error, 'the bank is closed');
  await attention(/awkward has paused delivery.requested: the bank is closed/);
});

test('with the gateway down, the command finds the request in the stream', async () => {
  await running.gateway.stop();
  const { hops, unavailable } = JSON.parse((await system.cli(['trace', first, '--json'])).stdout);
  deepEqual(
    [hops.map(({ foundIn }) => foundIn), unavailable],
    [
      ['stream', 'store', 'stream', 'store'],
      ['drone', 'ingestion'],
    ],
  );
});

test('unsent: without the broker, a request waits in the outbox', async () => {
  await system.run(['gateway']);
  await system.broker.kill();
  const id = await book();
  deepEqual((await waitOf(id, 'ingestion', 'unsent')).owes, ['delivery.requested']);
  await waitsOnlyFor(id, ['ingestion unsent delivery.requested']);
  await waitOf(first, 'package', 'broker_unreachable');
  const { broker } = await attention(/The broker is unreachable.*ingestion has 1 unsent event/s);
  const { code, stdout } = await system.cli(['status', '--json']);
  deepEqual([broker.reachable, code, JSON.parse(stdout).broker.reachable], [false, 1, false]);
});

test.run();
