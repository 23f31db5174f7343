import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'uvu';
import { folderWith } from '../../support/files.ts';
import { request } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { explains, isProblem, sharedSystem } from './support.ts';

const system = await sharedSystem();
const { http, get, listed, publish } = system;

const LETTERS = '/api/deadletters';
const cli = (...args) => system.cli(['deadletters', ...args]);
const cliJson = async (...args) => JSON.parse((await cli(...args, '--json')).stdout);

async function letterFor(subject, body) {
  publish(subject, body);
  return (await listed(LETTERS, 1))[0];
}

test.before.each(async () => {
  for (const { id } of (await get(LETTERS)).items) await http('DELETE', `${LETTERS}/${id}`);
});

test('a dead letter is shown, replayed as it was, edited and so mended', async () => {
  const body = JSON.stringify(request({ ownerId: 'editor', deadline: 'soon' }));
  const { id, time: _, ...letter } = await letterFor('delivery.submit', body);
  equal(letter.payload, body);
  equal((await get(`${LETTERS}/${id}`)).reason, letter.reason);

  equal((await http('POST', `${LETTERS}/${id}/replay`)).status, 202);
  await until(async () => (await get(`${LETTERS}/${id}`)).attempts === 2, 'the replay to fail again');

  isProblem(await http('POST', `${LETTERS}/${id}/replay`, { data: request({ deadline: 'later' }) }), 400, /deadline/);
  equal((await http('POST', `${LETTERS}/${id}/replay`, { data: request({ ownerId: 'editor' }) })).status, 202);
  await listed('/api/deliveries?ownerId=editor&status=scheduled', 1);
  isProblem(await http('POST', `${LETTERS}/${id}/replay`), 404);
  await listed(LETTERS, 0);
});

test('a dropped one is gone', async () => {
  const { id } = await letterFor('delivery.submit', '');
  equal((await http('DELETE', `${LETTERS}/${id}`)).status, 204);
  for (const method of ['GET', 'DELETE']) isProblem(await http(method, `${LETTERS}/${id}`), 404);
});

test('a payload of a megabyte that is not UTF-8 is kept byte for byte', async () => {
  const bytes = Buffer.alloc(1_040_000, Buffer.from([0xff, 0, 0x1b, 0x22]));
  const { id, size, payload } = await letterFor('delivery.submit', bytes);
  deepEqual([size, payload.length], [bytes.length, 2048]);
  for (const whole of [await get(`${LETTERS}/${id}`), await cliJson('show', id)]) {
    ok(Buffer.from(whole.payloadBase64, 'base64').equals(bytes));
  }
  await http('POST', `${LETTERS}/${id}/replay`);
  await until(async () => (await get(LETTERS)).items[0].attempts === 2, 'the replay to fail again');
});

test('one that holds a delivery up shows on it, and an edit lets the delivery go on', async () => {
  const booking = request({ deliveryId: crypto.randomUUID() });
  const path = `/api/deliveries/${booking.deliveryId}`;
  // A refusal of a change starts the saga without moving it on.
  publish('delivery.reschedule.refused', { ...booking, revision: 0, failure: { code: 'x', message: 'x' } });
  const { id } = await letterFor('delivery.package.created', { ...booking, packageInfo: 'lost' });
  const { deadLetters } = await system.reaches(booking.deliveryId, 'pending');
  deepEqual([deadLetters.length, deadLetters[0].id, deadLetters[0].service], [1, id, 'drone']);
  match(deadLetters[0].reason, /packageInfo/);

  const file = join(folderWith({ 'mended.json': JSON.stringify(booking) }), 'mended.json');
  equal((await cli('replay', id, '--edit', file)).stdout, 'Replaying 1 dead letter.\n');
  await system.reaches(booking.deliveryId, 'scheduled');
  equal((await get(path)).deadLetters, undefined);
});

test('they are paged across services, grouped by cause, and settled by the group', async () => {
  for (let i = 0; i < 5; i++) publish('delivery.submit', request({ pickupTime: 1_800_000_000 + i }));
  for (let i = 0; i < 2; i++) publish('delivery.package.created', 'null');
  const all = await listed(LETTERS, 7);
  deepEqual(await system.everyPage(`${LETTERS}?limit=2`), all);
  await listed(`${LETTERS}?service=drone`, 2);
  await listed(`${LETTERS}?service=gateway`, 5);
  isProblem(await http('GET', `${LETTERS}?service=dron`), 400, /is not one of .*drone/);

  const { items: groups } = await get(`${LETTERS}/groups`);
  deepEqual(
    groups.map(({ service, count }) => `${count} ${service}`),
    ['5 ingestion', '2 drone'],
  );
  deepEqual((await cliJson('groups')).items, groups);
  deepEqual((await cliJson('list')).items, all);

  deepEqual((await http('POST', `${LETTERS}/groups/replay`, { service: 'drone' })).body, { count: 2 });
  await until(async () => (await listed(LETTERS, 7)).filter(({ attempts }) => attempts === 2).length === 2, 'replays');
  equal((await cli('drop', '--cause', groups[0].cause)).stdout, 'Dropped 5 dead letters.\n');
  deepEqual((await http('POST', `${LETTERS}/groups/drop`, { service: 'drone' })).body, { count: 2 });
  equal((await cli()).stdout, 'No dead letters.\n');
});

test('a count settles only what it counted, and a replay says what came of it', async () => {
  const { id } = await letterFor('delivery.submit', 'first');
  const [{ service, count, asOf }] = (await get(`${LETTERS}/count`)).services;
  publish('delivery.submit', 'second');
  const [second] = await listed(LETTERS, 2);
  explains(await cli('drop', '--all', '--count', '1'), /Nothing was done: found 2 dead letters/);
  isProblem(await http('POST', `${LETTERS}/groups/drop`, { service, asOf: 'now' }), 400, /asOf/);
  deepEqual((await http('POST', `${LETTERS}/groups/drop`, { service, asOf })).body, { count });
  explains(await cli('show', id), /was dropped/);

  const file = join(folderWith({ 'mended.json': JSON.stringify(request({ ownerId: 'outcome' })) }), 'mended.json');
  match((await cli('replay', second.id, '--edit', file)).stderr, /was replayed|is being replayed/);
  const [delivery] = await listed('/api/deliveries?ownerId=outcome', 1);
  deepEqual(await get(`${LETTERS}/${second.id}/outcome`), {
    id: second.id,
    service,
    state: 'replayed',
    key: delivery.id,
  });
});

test("the CLI prints a sender's text as text, and explains a mistake in a line", async () => {
  const { id } = await letterFor('delivery.submit', '\u001b[2Jgone');
  const [list, shown, ...mistakes] = await Promise.all([cli('list'), cli('show', id), cli('show', 'x'), cli('drop')]);
  match(list.stdout, new RegExp(`^ID .*\n${id} .* ingestion +delivery.submit +1 +not JSON.*\n$`));
  ok(shown.stdout.includes('\\u001b[2Jgone'));
  ok(!(list.stdout + shown.stdout).includes('\u001b'));
  explains(mistakes[0], /no dead letter "x"/);
  explains(mistakes[1], /Say what to drop/);
  deepEqual(await cliJson('drop', id), { count: 1, unavailable: [] });
});

test.run();
