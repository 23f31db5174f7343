import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'uvu';
import { SqliteDatabase } from '../../../internal/runtime/store/database.ts';
import { openDurable } from '../../../internal/runtime/store/files.ts';
import { unusedIn } from '../../../internal/runtime/store/pages.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { foundIn } from '../../support/files.ts';
import { tempDir } from '../../support/scratch.ts';

const TABLES = ['plain', 'clustered'];

/** Rows of every size, each full of its own marker, in a table with an index and in one that is its own index. */
function churningStore(seed) {
  const [folder, chance] = [tempDir(), new Chance(seed)];
  const path = join(folder, 'store.db');
  const db = openDurable(path);
  db.exec(`CREATE TABLE plain (id INTEGER PRIMARY KEY, body TEXT); CREATE INDEX by_body ON plain (substr(body, 1, 40));
           CREATE TABLE clustered (id INTEGER PRIMARY KEY, body TEXT) WITHOUT ROWID`);
  const rows = new Map();
  const below = (limit) => Math.floor(chance.fraction() * limit);
  function put(id) {
    const body = `${below(1e6)} ${`<${id} row ${id}>`.repeat(1 + below(below(30) === 0 ? 1500 : 60))}`;
    for (const table of TABLES)
      db.run(`INSERT INTO ${table} VALUES (?, ?) ON CONFLICT DO UPDATE SET body = ?`, id, body, body);
    rows.set(id, body);
  }
  function remove(id) {
    for (const table of TABLES) db.run(`DELETE FROM ${table} WHERE id = ?`, id);
    rows.delete(id);
  }
  const markers = () =>
    new Set(foundIn(folder, /<(\d+) row \1>/g).map(({ text }) => Number.parseInt(text.slice(1), 10)));
  function assertWhole() {
    const sql = TABLES.map((table) => `SELECT id, body FROM ${table}`).join(' UNION ALL ');
    const stored = db.all(sql);
    assert.equal(db.connection.pragma('integrity_check', { simple: true }), 'ok');
    assert.equal(stored.length, 2 * rows.size);
    assert.ok(stored.every(({ id, body }) => rows.get(id) === body));
  }
  return { db, path, below, put, remove, markers, assertWhole };
}

for (const seed of [1, 2]) {
  test(`a wipe leaves nothing of deleted rows and all of the others, while they change (seed ${seed})`, () => {
    const { db, below, put, remove, markers, assertWhole } = churningStore(seed);
    const isDeleted = (id) => id % 2 === 0 || (id > 1000 && id < 1500);
    const ids = Array.from({ length: 6000 }, (_, id) => id);
    db.write(() => {
      for (const id of ids) for (const changed of [id, below(id)]) put(changed);
      for (const id of ids.filter(isDeleted)) remove(id);
    });
    assert.ok([...markers()].some(isDeleted));

    const kept = ids.filter((id) => !isDeleted(id));
    const churn = () => {
      for (let count = 0; count < 300; count++) (count % 3 ? put : remove)(kept[below(kept.length)]);
    };
    let steps = 0;
    for (const _ of db.wipe()) {
      steps++;
      db.write(churn);
      db.foldLog();
    }
    assert.ok(steps > 2);
    assert.deepEqual([...markers()].filter(isDeleted), []);
    db.write(churn);
    assert.deepEqual([...markers()].filter(isDeleted), []);
    assertWhole();
    db.close();
  });
}

test('a wipe waits for a reader that still sees the rows, and keeps the locks on the file', () => {
  const { db, path, put, remove, markers } = churningStore(4);
  db.write(() => put(7));
  const reader = new SqliteDatabase(path, { readonly: true });
  reader.exec('BEGIN').pragma('schema_version');
  db.write(() => remove(7));
  const steps = db.wipe()[Symbol.iterator]();
  assert.deepEqual([steps.next().done, steps.next().done], [false, false]);
  assert.equal(reader.prepare('SELECT count(*) FROM plain').pluck().get(), 1);
  reader.close();
  assert.equal(steps.next().done, true);

  // Another process that found no lock would take itself for the last user, and remove the log.
  const visit = `const db = new (require('better-sqlite3'))(process.argv[1]); db.pragma('schema_version'); db.close();
                 process.exitCode = fs.existsSync(process.argv[1] + '-wal') ? 0 : 1`;
  execFileSync(process.execPath, ['-e', visit, path]);
  assert.equal(markers().size, 0);
  db.close();
});

test('a page whose sizes do not add up is left alone', () => {
  const db = new SqliteDatabase(':memory:').exec("CREATE TABLE notes (body); INSERT INTO notes VALUES ('a'), ('b')");
  const page = db.serialize().subarray(4096, 8192);
  assert.deepEqual(unusedIn(page, 2), { ranges: [[12, 4086]], chains: [] });
  page.writeUInt16BE(1, 3);
  assert.equal(unusedIn(page, 2), undefined);
});

test.run();
