import { test } from 'uvu';
import * as assert from 'uvu/assert';
import {
  command,
  defineEvent,
  defineService,
  defineTimer,
  on,
  onAsync,
  onTimer,
  Rejection,
  Unavailable,
  z,
} from '../../../internal/runtime/index.ts';
import { simulate } from '../../../internal/testing/index.ts';

const member = z.object({ id: z.string(), name: z.string() });
const byId = member.pick({ id: true });
const event = (type, more = {}) => defineEvent({ type, summary: type, key: 'id', data: member, ...more });
const [Approved, Vetoed, Greeted] = ['member.approved', 'member.vetoed', 'member.greeted'].map((type) => event(type));
const Joined = event('member.joined', { gate: { approved: Approved, vetoed: Vetoed } });
const Renamed = event('member.renamed', { external: true });
const Erased = event('member.erased', { data: byId, erases: true });
const Reminder = defineTimer('reminder');

const join = command('join', member, { emits: [Joined] }, (joined, { emit }) => {
  emit(Joined, joined);
  return joined;
});
const erase = command('erase', byId, { emits: [Erased] }, (erased, { emit }) => emit(Erased, erased));
const members = defineService({ name: 'members', handlers: [join, erase] });

const reader = (name, ...handlers) =>
  defineService({
    name,
    migrations: ['CREATE TABLE names (id TEXT PRIMARY KEY, name TEXT)'],
    handlers: [...handlers, on(Erased, {}, ({ id }, { db }) => db.run('DELETE FROM names WHERE id = ?', id))],
  });
const save = ({ id, name }, { db }) => db.run('INSERT OR REPLACE INTO names VALUES (?, ?)', id, name);
const fail = (error) => (data) => {
  throw new error(`cannot serve ${data.name}`);
};

/** The tables, other than the outbox, in which the text occurs. */
function tablesWith(db, text) {
  const tables = db.all("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'runtime_outbox*'");
  const holds = (row) => Object.values(row).some((value) => String(value).includes(text));
  return tables.map(({ name }) => name).filter((name) => db.all(`SELECT * FROM ${name}`).some(holds));
}

async function run(simulation, call, input, options?) {
  await simulation.call(members, call, input, options);
  await simulation.advance(1000);
}

test('an erasure drops dead letters, retries and timers of its key, and of no other', async () => {
  const reminded = [];
  const services = [
    reader('refuser', on(Joined, {}, fail(Rejection))),
    reader('caller', onAsync(Joined, { retry: { attempts: 50 } }, fail(Error))),
    reader(
      'reminder',
      on(Joined, { sets: [Reminder] }, ({ id }, { setTimer, now }) => setTimer(Reminder, id, now + 86_400_000)),
      onTimer(Reminder, {}, (id) => reminded.push(id)),
    ),
  ];
  const simulation = await simulate([members, ...services]);
  await run(simulation, join, { id: 'a', name: 'Secret' });
  await run(simulation, join, { id: 'b', name: 'Other' });
  const holding = (text) => services.flatMap((service) => tablesWith(simulation.db(service), text));
  assert.equal(holding('Secret'), ['runtime_dead_letters', 'runtime_failures']);
  await run(simulation, erase, { id: 'a' });
  assert.equal([holding('Secret'), holding('Other')], [[], ['runtime_dead_letters', 'runtime_failures']]);
  await simulation.advance(86_400_000);
  assert.equal([holding('Secret'), reminded], [[], ['b']]);
});

test('an erasure overtakes a held event, and drops it and its veto', async () => {
  const silent = defineService({
    name: 'review',
    gates: [Joined],
    handlers: [
      on(Joined, { emits: [Approved, Vetoed] }, (joined, { emit }) => joined.id === 'v' && emit(Vetoed, joined)),
    ],
  });
  const greeter = reader(
    'greeter',
    on(Joined, { emits: [Greeted] }, (joined, { emit }) => emit(Greeted, joined)),
  );
  const simulation = await simulate([members, silent, greeter]);
  for (const id of ['h', 'v']) await run(simulation, join, { id, name: 'Secret' });
  assert.equal(tablesWith(simulation.db(greeter), 'Secret'), ['runtime_held', 'runtime_gate_answers']);
  for (const id of ['h', 'v']) await run(simulation, erase, { id });
  assert.equal(tablesWith(simulation.db(greeter), 'Secret'), []);
  await simulation.retire(silent);
  await simulation.advance(60_000);
  assert.equal(simulation.emitted(Greeted), []);
});

test('neither a later event nor a rebuild brings an erased key back', async () => {
  const poisoned = (data, context) => (data.name === 'Poison' ? fail(Rejection)(data) : save(data, context));
  const directory = reader('directory', on(Joined, {}, save), on(Renamed, {}, poisoned));
  const simulation = await simulate([members, directory]);
  for (const id of ['a', 'b']) await run(simulation, join, { id, name: id });
  await simulation.publish(Renamed, { id: 'a', name: 'Poison' });
  await simulation.settle();
  await run(simulation, erase, { id: 'a' });
  await simulation.restart(directory);
  await simulation.publish(Renamed, { id: 'a', name: 'Again' });
  await simulation.settle();
  const names = () => simulation.db(directory).all('SELECT name FROM names');
  assert.equal(names(), [{ name: 'b' }]);
  await simulation.rebuild(directory);
  assert.equal([names(), simulation.deadLetters], [[{ name: 'b' }], []]);
});

test('a command about an erased key is refused, and so is a repeat of its Idempotency-Key', async () => {
  const simulation = await simulate([members]);
  const request = [join, { id: 'a', name: 'Secret' }, { idempotencyKey: 'Secret-1' }] as const;
  await run(simulation, ...request);
  await run(simulation, erase, { id: 'a' });
  assert.equal(tablesWith(simulation.db(members), 'Secret'), []);
  const codeOf = (done) => done.catch(({ code }) => code);
  assert.is(await codeOf(run(simulation, ...request)), 'conflict');
  assert.is(await codeOf(run(simulation, join, request[1])), 'not_found');
  assert.is(simulation.emitted(Joined).length, 1);
});

test('an event that erases needs a key, and can have no gate', () => {
  assert.throws(() => event('member.gone', { erases: true, key: undefined }), /needs a key/);
  assert.throws(() => event('member.gone', { erases: true, gate: Joined.gate }), /no gate/);
});

test('a command cannot store rows under an erased key with a timer, which would never fire to remove them', async () => {
  const upload = command('upload', member, { sets: [Reminder] }, (data, context) => {
    save(data, context);
    context.setTimer(Reminder, data.id, context.now + 1000);
  });
  const expire = onTimer(Reminder, {}, (id, { db }) => db.run('DELETE FROM names WHERE id = ?', id));
  const uploads = reader('uploads', upload, expire);
  const simulation = await simulate([members, uploads]);
  await run(simulation, erase, { id: 'a' });
  const code = await simulation.call(uploads, upload, { id: 'a', name: 'Secret' }).catch(({ code }) => code);
  await simulation.advance(60_000);
  assert.equal([code, tablesWith(simulation.db(uploads), 'Secret')], ['not_found', []]);
});

test('a timer about something else still has its effect when the key that set it is erased', async () => {
  const DigestDue = event('digest.due', { key: undefined, data: z.object({}) });
  let digests = 0;
  const digest = reader(
    'digest',
    on(Joined, { sets: [Reminder] }, (_, { setTimer, now }) => setTimer(Reminder, 'all', now + 60_000)),
    onTimer(Reminder, { emits: [DigestDue] }, (_, { emit }) => emit(DigestDue, {})),
    on(DigestDue, {}, () => digests++),
  );
  const simulation = await simulate([members, digest]);
  await run(simulation, join, { id: 'a', name: 'Secret' });
  await run(simulation, erase, { id: 'a' });
  await simulation.advance(60_000);
  assert.is(digests, 1);
});

test('an edited replay that is under way leaves nothing once its key is erased', async () => {
  const caller = reader(
    'caller',
    onAsync(Joined, {}, (data) => fail(data.name === 'Edited' ? Unavailable : Rejection)(data)),
  );
  const simulation = await simulate([members, caller]);
  await run(simulation, join, { id: 'a', name: 'Secret' });
  const replay = { id: simulation.deadLetters[0].id, edited: { id: 'a', name: 'Edited' } };
  await simulation.request('rpc.caller.runtime.replayLetter', replay);
  await simulation.advance(1000);
  await run(simulation, erase, { id: 'a' });
  await simulation.advance(600_000);
  assert.equal(tablesWith(simulation.db(caller), 'Edited'), []);
});

test('the file is wiped again when data goes that no key names: a dropped letter, or an edit that expires', async () => {
  const directory = reader('directory', on(Renamed, {}, save));
  const simulation = await simulate([members, directory]);
  const call = (name, input) => simulation.request(`rpc.directory.runtime.${name}`, input);
  async function wipedAfter(time) {
    await simulation.advance(time);
    return simulation.db(directory).get("SELECT value FROM runtime_notes WHERE name = 'wiped'").value;
  }
  await run(simulation, erase, { id: 'a' });
  for (const name of ['Secret', 'Other']) await simulation.publish(Renamed, { name });
  const first = await wipedAfter(2 * 3_600_000);
  const [dropped, edited] = simulation.deadLetters;
  await call('dropLetter', { id: dropped.id });
  const second = await wipedAfter(2 * 3_600_000);
  await call('replayLetter', { id: edited.id, edited: { id: 'b', name: 'Edited' } });
  await simulation.settle();
  await run(simulation, erase, { id: 'b' });
  const third = await wipedAfter(2 * 3_600_000);
  const fourth = await wipedAfter(30 * 86_400_000);
  assert.equal([second !== first, fourth !== third, tablesWith(simulation.db(directory), 'Edited')], [true, true, []]);
});

test.run();
