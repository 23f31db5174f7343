// Page replication alone: whatever SQL has run, a follower's file must be the store's, byte for byte.
import assert from 'node:assert/strict';
import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import { ActiveTerm } from '../../internal/runtime/replication/active-term.ts';
import { Changelog } from '../../internal/runtime/replication/changelog.ts';
import { ensureCopiesStream } from '../../internal/runtime/replication/copies.ts';
import type { Position } from '../../internal/runtime/replication/entry.ts';
import { Follower } from '../../internal/runtime/replication/follower.ts';
import { Chance } from '../../internal/testing/chance.ts';
import { SimulatedClock } from '../../internal/testing/clock.ts';
import { SimulatedBroker } from '../../internal/testing/jetstream/broker.ts';
import { SimulatedBus } from '../../internal/testing/jetstream/bus.ts';
import { contentsOf, openBytes, scratchFolder } from './failover/disk.ts';

const SEEDS = Number(process.env.PAGE_SEEDS ?? 30);
const STEPS = 60;

/** Each changes the store or its log, perhaps while earlier changes are still on their way. */
function stepsOf({ db, writer }: ActiveTerm, chance: Chance): (() => unknown)[] {
  const text = () => ''.padEnd(chance.upTo(30_000), `${chance.fraction()}`);
  const some = () => `id % ${chance.between(1, 5)} = 0`;
  const insert = () => {
    for (let left = chance.upTo(30); left > 0; left--)
      db.run('INSERT INTO t (n, text) VALUES (?, ?)', chance.upTo(1e9), text());
  };
  const fail = () => {
    insert();
    throw new Error('taken back');
  };
  return [
    () => db.write(insert),
    () => db.write(insert),
    () => db.write(() => db.exec(`UPDATE t SET n = n + 1 WHERE ${some()}`)),
    () => db.write(() => db.exec(`UPDATE t SET text = substr(text, ${chance.upTo(5000)}) WHERE ${some()}`)),
    () => db.write(() => db.exec(`DELETE FROM t WHERE ${some()}`)),
    () => db.write(() => db.exec(chance.pick(['CREATE INDEX IF NOT EXISTS i ON t (n)', 'DROP INDEX IF EXISTS i']))),
    () => assert.throws(() => db.write(fail), /taken back/),
    () => db.write(() => db.isolate(fail, insert)),
    // With a small cache, a transaction spills pages into the log before it ends.
    () => db.exec(`PRAGMA cache_size = ${chance.pick([2, 2000])}`),
    () => {
      db.exec('VACUUM');
      writer.nudge();
    },
    () => db.foldLog(),
    () => chance.happens(0.4) && writer.requestSnapshot(),
  ];
}

async function play(seed: number, folder: string): Promise<void> {
  const chance = new Chance(seed);
  const clock = new SimulatedClock(0);
  const bus = new SimulatedBus(new SimulatedBroker(clock, { latency: () => chance.between(0, 2) }));
  bus.server.maxPayload = chance.pick([16, 64, 1024]) * 1024;
  const changelog = new Changelog(bus, 'pages');
  // Nothing is trimmed, so that a follower can begin at any earlier point.
  changelog.trim = async () => {};
  async function finish<T>(work: Promise<T>): Promise<T> {
    let isOver = false;
    const end = () => (isOver = true);
    work.then(end, end);
    assert.ok(await clock.run(clock.now() + 600_000, () => isOver), 'it is stuck');
    return work;
  }
  async function catchUp(follower: Follower, through?: number): Promise<Follower> {
    for (
      let entries = await finish(follower.read(through));
      entries.length > 0;
      entries = await finish(follower.read(through))
    ) {
      for (const entry of entries) follower.apply(entry);
    }
    follower.close();
    return follower;
  }

  await finish(Promise.all([changelog.ensure({}), ensureCopiesStream(bus, {})]));
  const path = join(folder, 'pages.db');
  const term = new ActiveTerm(
    { service: 'pages', path, copy: 'a', bus, clock, changelog, heartbeat: { setBeating() {} }, settings: {} },
    {
      term: { id: 't', number: 1, origin: { id: 'o', basis: 0 } },
      previous: '',
      snapshot: 0,
      bytesSince: 0,
      format: [0, 0],
      seq: 0,
    },
  );
  const { db, writer } = term;
  await finish(term.begin({}));
  db.write(() => db.exec('CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, text TEXT)'));
  const steps = stepsOf(term, chance);
  const snapshots = new Set([writer.storedSnapshot]);
  /** Places where the changelog had every commit, with the tables as they were. */
  const points: { position: Position; tables: unknown }[] = [];
  let wipe: Iterator<number> | undefined;
  for (let step = 0; step < STEPS; step++) {
    chance.pick(steps)();
    if (chance.happens(0.01)) wipe ??= db.wipe();
    if (wipe?.next().done) wipe = undefined;
    await clock.run(clock.now() + chance.pick([0, 1, 5, 50]));
    snapshots.add(writer.storedSnapshot);
    if (writer.isCurrent && !writer.isSnapshotting && chance.happens(0.2))
      points.push({ position: term.position, tables: contentsOf(db) });
  }
  while (wipe?.next().done === false || writer.isSnapshotting) await finish(writer.confirm());
  await finish(writer.confirm());
  points.push({ position: term.position, tables: contentsOf(db) });
  await finish(term.close());
  assert.equal(term.ended, 'the term is over');

  const copy = join(folder, 'follower.db');
  const assertSame = (how: string) =>
    assert.ok(readFileSync(copy).equals(readFileSync(path)), `the file differs ${how}`);
  for (const snapshot of new Set([chance.pick([...snapshots]), writer.storedSnapshot])) {
    assert.ok((await catchUp(new Follower(changelog, copy, { snapshot }))).isWhole);
    assertSame(`after loading from ${snapshot}`);
  }
  const { position, tables } = chance.pick(points);
  await catchUp(new Follower(changelog, copy, { snapshot: 2 }), position.seq);
  assert.deepEqual(contentsOf(openBytes(readFileSync(copy))), tables);
  // As after a crash: the file has more than its saved position says.
  await catchUp(new Follower(changelog, copy, { after: position }), chance.between(position.seq, writer.seq));
  await catchUp(new Follower(changelog, copy, { after: position }));
  assertSame(`after a replay from ${position.seq}`);
  copyFileSync(path, copy);
  await catchUp(new Follower(changelog, copy, { after: position }));
  assertSame(`after the active copy has replayed from ${position.seq}`);
}

test("a follower's file equals the store, from any snapshot and after any replay", async () => {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const folder = scratchFolder();
    await play(seed, folder)
      .catch((error) => assert.fail(`Seed ${seed}: ${error.stack}`))
      .finally(() => rmSync(folder, { recursive: true }));
  }
});

test.run();
