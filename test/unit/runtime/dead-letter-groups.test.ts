import { deepEqual, equal, rejects } from 'node:assert/strict';
import { test } from 'uvu';
import {
  defineEvent,
  defineService,
  inGroup,
  onAsync,
  Rejection,
  RetryLater,
  Unavailable,
  z,
} from '../../../internal/runtime/index.ts';
import { causeOf } from '../../../internal/runtime/store/causes.ts';
import { Database, SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { migrate } from '../../../internal/runtime/store/migrations.ts';
import { RUNTIME_MIGRATIONS } from '../../../internal/runtime/store/schema.ts';
import { openRuntimeTables } from '../../../internal/runtime/store/store.ts';
import { simulate } from '../../../internal/testing/index.ts';

const groupsAmong = (...reasons: string[]) => new Set(reasons.map((reason) => causeOf('job.v2', reason))).size;

test('reasons that differ only in numbers, ids or quoted values are one group', () => {
  equal(groupsAmong('7 kg is too much', '-0.5 kg is too much', '1,200.25 kg is too much', '1e-7 kg is too much'), 1);
  equal(groupsAmong('no d-1', 'no d-404', 'no d-50000'), 1);
  equal(groupsAmong('due 2027-01-04T10:00:00.000Z', 'due 2028-11-14T09:30:00Z'), 1);
  equal(groupsAmong(`no ${crypto.randomUUID()}`, 'no 9f8e7d6c5b4a', 'no 12', 'no "a \\" b"'), 1);
  equal(groupsAmong('it returned 1 row', 'it returned 5000 row', 'it returned 250.5 row'), 1);
});

test('an HTTP status keeps groups apart', () => {
  for (const words of ['it answered', 'HTTP', 'HTTP/1.1', 'status code', 'Status:'])
    equal(groupsAmong(`${words} 500 after 3 s`, `${words} 500 after 12 s`, `${words} 404 after 3 s`), 2, words);
});

const Job = defineEvent({
  type: 'job.due',
  summary: '',
  key: 'id',
  external: true,
  data: z.object({ id: z.string() }),
});

async function lettersOf(fail: (id: string) => Error, more = {}) {
  const handler = onAsync(Job, more, async ({ id }) => Promise.reject(fail(id)));
  const simulation = await simulate([defineService({ name: 'worker', migrations: [], handlers: [handler] })]);
  for (const id of ['1', '2']) simulation.publish(Job, { id });
  await simulation.advance(3_600_000);
  return { simulation, causes: simulation.deadLetters.map(({ cause }) => cause).sort() };
}

test('a named group is found through a cause, and through an onGiveUp that fails or declines', async () => {
  const named = (id: string) => inGroup(`host ${id}`, new Rejection('down'));
  const throwing = (error) => {
    throw error;
  };
  const cases = [
    await lettersOf((id) => new Error('wrapped', { cause: named(id) })),
    await lettersOf(named, { onGiveUp: () => throwing(new Error('also down')) }),
    await lettersOf(named, { onGiveUp: (_data, _context, error) => throwing(error) }),
  ];
  for (const { causes } of cases) deepEqual(causes, ['host 1', 'host 2']);
  equal(cases[2].simulation.deadLetters[0].reason, 'down');
});

test('letters that an older release stored are regrouped when the store opens', () => {
  const db = new Database(new SqliteDatabase(':memory:'));
  const before = RUNTIME_MIGRATIONS.findIndex((script) => script.includes('as_of'));
  db.write(() => {
    migrate(db, 'runtime', RUNTIME_MIGRATIONS.slice(0, before));
    const sql =
      "INSERT INTO runtime_dead_letters VALUES (?, 'e', 0, 'k', 'job.due', 'job.due', ?, ?, 1, 0, 0, x'', '{}')";
    for (const n of [1, 2]) db.run(sql, `id-${n}`, `job.due: shelf ${n} is empty`, `shelf ${n} is empty`);
  });
  const { deadLetters } = openRuntimeTables(db, defineService({ name: 'worker', migrations: [], handlers: [] }));
  deepEqual(deadLetters.groups(), [{ cause: 'job.due: shelf # is empty', count: 2, latestId: 'id-2', asOf: 'id-2' }]);
});

test('an empty cause, as from an unset shell variable, selects no letter', async () => {
  const { simulation } = await lettersOf(() => new Rejection('no'));
  const call = (name, input) => simulation.request<any>(`rpc.worker.runtime.${name}`, { cause: '', ...input });
  equal((await call('countLetters', {})).count, 0);
  await call('settleLetters', { action: 'drop', limit: 10 });
  equal(simulation.deadLetters.length, 2);
});

for (const failure of [new Unavailable('down'), new RetryLater('busy', 3_600_000)]) {
  test(`a replay that does not end (${failure.message}) can be dropped, and is then not tried again`, async () => {
    let [error, calls]: [Error, number] = [new Rejection('no'), 0];
    const { simulation } = await lettersOf(() => {
      calls++;
      return error;
    });
    const [{ id }] = simulation.deadLetters;
    const call = (name) => simulation.request<any>(`rpc.worker.runtime.${name}`, { id });
    error = failure;
    await call('replayLetter');
    await simulation.advance(1000);
    await rejects(call('dropLetter'), { code: 'conflict' });
    await simulation.advance(60_000);
    await rejects(call('replayLetter'), { code: 'conflict' });
    await call('dropLetter');

    [error, calls] = [new Rejection('no'), 0];
    await simulation.advance(2 * 3_600_000);
    const { retrying } = await call('status');
    deepEqual([calls, retrying, (await call('letterOutcome')).state], [0, 0, 'dropped']);
  });
}

test.run();
