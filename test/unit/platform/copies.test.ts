import { deepEqual, rejects } from 'node:assert/strict';
import { test } from 'uvu';
import { concernsAbout, copiesOf } from '../../../internal/platform/inspect/copies.ts';
import { promote } from '../../../internal/runtime/replication/promote.ts';

const NOW = 10_000_000;

const copy = (id: string, role: string, { age = 0, term = 1, ...more }: any = {}) => ({
  ...{ service: 'till', id, machine: `host-${id}`, version: '1', role, time: NOW - age },
  ...{ lag: { entries: 0, ms: 0 }, position: { seq: 1, term: { number: term } }, ...more },
});
const listed = (known, answers = true) => copiesOf('till', { known, now: NOW }, answers);
const roles = (known, answers = true) => listed(known, answers).map(({ id, role }) => `${id} ${role}`);
const concerns = (...known) => concernsAbout(listed(known), NOW);

test('a copy that has stopped, belongs to another service or has been gone for an hour is not listed', () => {
  const others = [copy('c', 'stopped'), copy('d', 'active', { service: 'shop' }), copy('e', 'active', { age: 4e6 })];
  deepEqual(roles([copy('a', 'standby'), copy('b', 'active'), ...others]), ['b active', 'a standby']);
});

test('only one copy is active, even while the record of the one before is fresh', () => {
  deepEqual(roles([copy('a', 'active', { age: 3000 }), copy('b', 'active', { term: 2 })]), ['b active', 'a silent']);
});

test('a blocked copy with a later store does not hide the active one', () => {
  deepEqual(roles([copy('a', 'active'), copy('b', 'blocked', { term: 2 })]), ['a active', 'b blocked']);
});

test('silent copies are listed for a service that is down, and not for one that runs without failover', () => {
  const known = [copy('a', 'active', { age: 6000 })];
  deepEqual([roles(known, false), roles(known, true)], [['a silent'], []]);
});

test('a service without a standby says why, and a silent copy beside a standby is no concern', () => {
  const [active, silent] = [copy('a', 'active'), copy('b', 'standby', { age: 25_000 })];
  deepEqual(concerns(active, silent), ['has no standby: the copy on host-b has been silent for 25 s']);
  deepEqual(concerns(active, copy('c', 'loading')), ['has no standby yet: the copy on host-c is catching up']);
  deepEqual(concerns(active, copy('c', 'blocked', { reason: 'it is old' })), [
    'has no standby',
    'has a copy that cannot take over, c on host-c: it is old',
  ]);
  deepEqual(concerns(active, silent, copy('c', 'standby')), []);
});

test('lag is a concern only once it has lasted', () => {
  const behind = (ms: number) => concerns(copy('a', 'active'), copy('b', 'standby', { lag: { entries: 9, ms } }));
  deepEqual([behind(2000), behind(40_000)], [[], ['has a standby that has been behind for 40 s, b on host-b']]);
});

test('no copy is promoted while one may still take over with nothing lost', async () => {
  for (const role of ['standby', 'loading']) {
    const records = [copy('a', 'blocked', { term: 2 }), copy('b', role)];
    const read = async (_, seq) =>
      records[seq - 1] && { seq, subject: `${seq}`, stamp: NOW * 1000, body: JSON.stringify(records[seq - 1]) };
    await rejects(promote({ read } as any, 'till', NOW), /on host-b may still take over by itself/);
  }
});

test.run();
