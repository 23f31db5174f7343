import { deepEqual, equal, ok, throws } from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import { idPrefix, systemClock } from '../../../internal/runtime/api/clock.ts';
import { defineService } from '../../../internal/runtime/index.ts';
import { StoreFault } from '../../../internal/runtime/store/database.ts';
import { FOR_GOOD } from '../../../internal/runtime/store/inbox.ts';
import { migrate } from '../../../internal/runtime/store/migrations.ts';
import { damageInChunks } from '../../../internal/runtime/store/outbox-chunks.ts';
import { RUNTIME_MIGRATIONS } from '../../../internal/runtime/store/schema.ts';
import { openStore } from '../../../internal/runtime/store/store.ts';
import { SimulatedDatabase } from '../../../internal/testing/database.ts';

const service = defineService({ name: 'writer', summary: 'Has a store.', handlers: [] });
const open = (db = new SimulatedDatabase()) => openStore(db, service, systemClock);
const count = (db, table: string) => db.get(`SELECT count(*) AS n FROM ${table}`).n;

const KEYS = ['a', 'b', 'line\nbreak', 'nul\0', 'half \ud83d', '"', '7'];
const TYPES = ['shop.sold', 'shopping.done'];

function rowAt(seq: number, size = 0) {
  const key = KEYS[seq % KEYS.length];
  const body = JSON.stringify({ subject: key, seq, text: 'é\n'.repeat(size) });
  return { seq, id: `e${seq}`, type: TYPES[seq % 5 === 0 ? 1 : 0], key, time: seq, body };
}

const change = fc.oneof(
  fc.record({ add: fc.constantFrom(1, 2, 11, 12, 70), size: fc.constantFrom(0, 0, 0, 3000) }),
  fc.record({ prune: fc.integer({ min: 1, max: 90 }) }),
  fc.record({ remove: fc.nat() }),
);
const commit = fc.record({
  changes: fc.array(fc.tuple(change, fc.boolean()), { maxLength: 3 }),
  ending: fc.constantFrom('commit', 'commit', 'restart', 'rollback'),
});

test('the outbox reads as a plain list would, through any commits, rollbacks, removals and restarts', () => {
  const check = (commits) => {
    const db = new SimulatedDatabase();
    let { outbox } = open(db);
    let model = { rows: [] as ReturnType<typeof rowAt>[], lastSeq: 0 };
    const apply = ({ add, size, prune, remove }) => {
      const { rows, lastSeq } = model;
      const added = Array.from({ length: add ?? 0 }, (_, i) => rowAt(lastSeq + i + 1, size));
      const removed = prune ? rows.slice(0, prune) : rows.filter((_, i) => i === remove % rows.length);
      for (const row of added) outbox.add(row);
      if (prune) equal(outbox.prune(lastSeq + 1, lastSeq, prune), removed.length);
      else outbox.remove(removed);
      return { rows: [...rows.filter((row) => !removed.includes(row)), ...added], lastSeq: lastSeq + added.length };
    };
    for (const { changes, ending } of commits) {
      const before = model;
      const write = () =>
        db.write(() => {
          for (const [change, fails] of changes) {
            const run = () => {
              const next = apply(change);
              if (fails && ending === 'commit') throw new RangeError();
              model = next;
            };
            db.isolate(run, (error) => ok(error instanceof RangeError, error as Error));
          }
          if (ending === 'rollback') db.beforeCommit(() => db.run('INSERT INTO missing VALUES (1)'));
        });
      if (ending === 'rollback') {
        throws(write, /no such table/);
        model = before;
      } else write();
      if (ending === 'restart') ({ outbox } = open(db));

      const { rows, lastSeq } = model;
      const middle = lastSeq >> 1;
      deepEqual([[...outbox.after(0)], outbox.lastSeq, outbox.oldest], [rows, lastSeq, rows[0]?.time]);
      deepEqual(
        [...outbox.after(middle, 'SHOP')],
        rows.filter(({ seq, type }) => seq > middle && type === 'shop.sold'),
      );
      for (const key of KEYS) {
        const about = rows.filter((row) => row.key === key).reverse();
        deepEqual(outbox.about(key, 20), about.slice(0, 20));
        for (const { body, seq } of about.slice(-2)) {
          deepEqual([outbox.hasPublished(body, seq), outbox.hasPublished(body, seq - 1)], [true, false]);
        }
      }
    }
    db.write(() => outbox.prune(FOR_GOOD, model.lastSeq, FOR_GOOD));
    for (const table of ['', '_chunks', '_keys']) equal(count(db, `runtime_outbox${table}`), 0);
  };
  fc.assert(fc.property(fc.array(commit, { maxLength: 12, size: 'max' }), check), { numRuns: 60, seed: 4 });
});

test('rows that come one at a time are compressed too', () => {
  const { db, outbox } = open();
  for (let seq = 1; seq <= 130; seq++) db.write(() => outbox.add(rowAt(seq, 300)));
  deepEqual([count(db, 'runtime_outbox_chunks'), count(db, 'runtime_outbox')], [2, 2]);
});

test('a row is saved by the commit that comes before a change without foreign keys', () => {
  const { db, outbox } = open();
  const change = () => {
    outbox.add(rowAt(1));
    db.withoutForeignKeys(() => db.run('INSERT INTO missing VALUES (1)'));
  };
  throws(() => db.write(change), /no such table/);
  deepEqual([[...outbox.after(0)], [...open(db).outbox.after(0)]], [[rowAt(1)], [rowAt(1)]]);
});

test('a damaged chunk is reported as damage, and gives no event', () => {
  const db = new SimulatedDatabase();
  const first = open(db).outbox;
  db.write(() => Array.from({ length: 20 }, (_, i) => first.add(rowAt(i + 1))));
  const { rows } = db.get<{ rows: Buffer }>('SELECT rows FROM runtime_outbox_chunks');
  equal(damageInChunks(db), undefined);
  rows[rows.length >> 1] ^= 1;
  db.run('UPDATE runtime_outbox_chunks SET rows = ?', rows);
  ok(/cannot be read at event 20/.test(damageInChunks(db)));
  throws(() => open(db).outbox.about('a', 1), StoreFault);
  ok(/is damaged \(the outbox cannot be read/.test(db.fault));
});

const uuidAt = (time: number, n = 0) => `${idPrefix(time)}abc-8def-${n.toString(16).padStart(12, '0')}`;

test('the inbox forgets by the time of the event, whatever the time in its id, and however many stay', () => {
  const { db, inbox } = open();
  const late = Array.from({ length: 25 }, (_, n) => uuidAt(n % 2 ? 100 : 4e12, n));
  const kept = [...late, uuidAt(3000), 'new text'];
  const expired = [uuidAt(100, 99), uuidAt(900), uuidAt(4e12, 99), uuidAt(2 ** 48 - 1), 'old text'];
  db.write(() => {
    for (const id of kept) inbox.add(id, 3000);
    for (const id of expired) inbox.add(id, 900);
    equal(inbox.add(uuidAt(200), 200), true);
    equal(inbox.add(uuidAt(200), 3000), false);
  });
  while (db.write(() => inbox.prune(1000, 10, 4000)) === 10);
  deepEqual(
    [...expired, ...kept, uuidAt(200)].filter((id) => inbox.has(id)),
    [...kept, uuidAt(200)],
  );
  equal(inbox.forgotten, 900);
  while (db.write(() => inbox.prune(3001, 10, 4000)) === 10);
  deepEqual([inbox.size, inbox.oldest], [0, undefined]);
  db.write(() => inbox.add(uuidAt(4e12), 5000));
  equal(inbox.oldest, 5000);
});

test('a store of format 3 keeps every row of its inbox and its outbox, and their numbers', () => {
  const db = new SimulatedDatabase();
  const id = uuidAt(5);
  const ids = [id, id.toUpperCase(), `${id}\0`, id.replace('abc', 'xyz'), id.replace('abc', 'a--'), '12', `/s ${id}`];
  const rows = Array.from({ length: 20_000 }, (_, i) => rowAt(i + 2));
  db.write(() => {
    const released = RUNTIME_MIGRATIONS.findIndex((script) => script.includes('runtime_outbox_chunks'));
    migrate(db, 'runtime', RUNTIME_MIGRATIONS.slice(0, released));
    for (const id of ids) db.run('INSERT INTO runtime_inbox VALUES (?, 5)', id);
    const blanks = [1, 20_002].map((seq) => ({ seq, id: '', type: '', key: '', time: seq, body: '' }));
    for (const row of [...rows, ...blanks]) {
      db.run('INSERT INTO runtime_outbox VALUES (?, ?, ?, ?, ?, ?)', ...Object.values(row));
    }
  });
  const { inbox, outbox } = open(db);
  deepEqual([ids.filter((id) => inbox.has(id)), inbox.size, inbox.has(uuidAt(6))], [ids, ids.length, false]);
  deepEqual([[...outbox.after(0)], outbox.lastSeq], [rows, 20_002]);
  deepEqual(outbox.about('a', FOR_GOOD), rows.filter(({ key }) => key === 'a').reverse());
  equal(count(db, 'runtime_outbox'), 20_000 % 64);
});

test.run();
