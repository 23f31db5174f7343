import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { tempDir } from '../../../support/scratch.ts';
import { loopback } from '../../cluster/network.ts';
import { complaints } from '../audit.ts';
import { failoverChaos } from './chaos.ts';
import { planHostFaults } from './faults.ts';
import { checkWitness, compareStores } from './stores.ts';

function storeWith(sql: string): string {
  const path = join(tempDir(), 'store.db');
  new Sqlite(path).exec(`CREATE TABLE draws (delivery_id, number); ${sql}`).close();
  return path;
}

test('three hosts lose nothing when a copy is frozen and a disk is destroyed', async () => {
  const faults = [/copy: freeze/, /destroy/].flatMap((kind) => planHostFaults(1, 1, kind));
  const findings = await failoverChaos(loopback, 300, faults);
  assert.equal(complaints(findings), []);
  assert.equal(Object.keys(findings.statuses).sort(), ['cancelled', 'scheduled']);
});

test('the comparison finds a row that differs, is missing or is extra, and another schema', () => {
  const rows = (values: string) => storeWith(`INSERT INTO draws VALUES ${values}`);
  const active = rows("('a', 1), ('b', 9007199254740993)");
  assert.equal(compareStores(active, rows("('a', 1), ('b', 9007199254740993)")), { rows: 3, unequal: [] });
  for (const other of [
    "('a', 1), ('b', 9007199254740992)",
    "('a', 1)",
    "('a', 1), ('b', 9007199254740993), ('c', 3)",
  ]) {
    assert.equal(compareStores(active, rows(other)).unequal, ['draws']);
  }
  assert.equal(compareStores(active, storeWith('CREATE TABLE more (x)')).unequal, ['sqlite_schema']);
});

test("the witness's check allows a repeated call, and finds work that was done twice, not kept or left out", () => {
  const store = storeWith("INSERT INTO draws VALUES ('a', '1'), ('twice', '2'), ('twice', '2'), ('other', '3')");
  const calls = join(tempDir(), 'calls');
  appendFileSync(calls, 'a 1 k\na 1 k\ntwice 2 l\nother 4 m\n');
  assert.equal(checkWitness(store, calls, ['a', 'absent']), {
    calls: 3,
    repeats: 1,
    faults: { drawnTwice: ['twice'], calledDifferently: ['other'], neverCalled: ['absent'] },
  });
});

test.run();
