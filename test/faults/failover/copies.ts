// Real processes that run copies of one small service.
import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { test } from 'uvu';
import { NatsBus } from '../../../internal/runtime/bus/nats-bus.ts';
import { ask } from '../../../internal/runtime/processing/calls.ts';
import { readCopies } from '../../../internal/runtime/replication/copies.ts';
import { localBroker } from '../../support/broker.ts';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';
import { startCli } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const LEDGER = repoPath('test/faults/failover/fixtures/ledger.mjs');
export const CHANGELOG = 'QUADRILLE_CHANGELOG_LEDGER';

export function tablesIn(folder: string) {
  const db = new Sqlite(join(folder, 'ledger.db'), { readonly: true });
  try {
    assert.equal(db.pragma('integrity_check', { simple: true }), 'ok');
    return ['rows', 'heard'].map((table) => db.prepare(`SELECT * FROM ${table}`).safeIntegers().all());
  } finally {
    db.close();
  }
}

async function ledgerCopies() {
  const config = join(tempDir(), 'nats.conf');
  writeFileSync(config, 'max_payload: 1MB');
  const broker = await localBroker(['--config', config]);
  const bus = await new NatsBus({ name: 'test', env: { NATS_URL: broker.url } }).connect();
  const calls = join(tempDir(), 'calls');
  const started = [];
  const call = (name: string, input = {}, idempotencyKey?: string) =>
    ask(bus, `rpc.ledger.${name}`, input, 3000, { idempotencyKey });

  function start(folder = tempDir(), { flags = ['--failover'], version = '1' } = {}) {
    const env = { NATS_URL: broker.url, LEDGER_VERSION: version, LEDGER_CALLS: calls };
    const process = startCli(['run', LEDGER, '--data', folder, ...flags], env);
    const { pid } = process.child;
    const becomes = (role: string, reason = /./) =>
      until(async () => {
        const record = (await readCopies(bus)).find((copy) => copy.pid === pid);
        if (record?.role === role && reason.test(record.reason ?? '-')) return copy;
        throw new Error(`${JSON.stringify(record)}\n${process.printed.stderr}`);
      }, `a copy to be ${role}`);
    const copy = { ...process, folder, pid, becomes };
    started.push(copy);
    return copy;
  }

  return {
    broker,
    bus,
    calls,
    call,
    start,
    /** An active copy and a standby. */
    async pair() {
      const active = await start().becomes('active');
      return [active, await start().becomes('standby')];
    },
    /** Tries until the row is acknowledged. Gives the process that added it. */
    add: async (name: string, more = {}) =>
      (await until(() => call('add', { name, ...more }, name), `${name} to be added`)).pid,
    /** Resolves once the service has exactly these rows, and has heard of each once. */
    holds: (names: string[]) =>
      until(async () => {
        const { rows, heard, pid } = await call('names');
        assert.deepEqual([rows.sort(), heard.sort()], [names.toSorted(), names.toSorted()]);
        return pid;
      }, 'the rows'),
    /** Resolves once a standby's tables are the active copy's. */
    matches: (standby, active) =>
      until(() => assert.deepEqual(tablesIn(standby.folder), tablesIn(active.folder)) ?? true, 'the same tables'),
    async restartBroker({ empty = false, settings = 'max_payload: 1MB' } = {}) {
      await broker.kill();
      writeFileSync(config, settings);
      if (empty) rmSync(broker.storeDir, { recursive: true });
      await broker.start();
    },
    logs: () => started.map(({ printed }) => printed.stderr).join(''),
    async close() {
      await Promise.all(started.map((copy) => copy.stop('SIGKILL')));
      await bus.close();
      await broker.kill();
    },
  };
}

/** Starting more processes at once than this would, on a busy machine, outlast the waits for them. */
const SCENARIOS_AT_ONCE = 4;

/** Most of each scenario is spent waiting for leases, so those of a file run side by side. */
export function scenarios(all: Record<string, (copies: Awaited<ReturnType<typeof ledgerCopies>>) => Promise<void>>) {
  const results = new Map<string, unknown>();
  const play = async (scenario) => {
    const copies = await ledgerCopies();
    try {
      await scenario(copies);
    } catch (error) {
      throw new Error(`${error.stack}\n${copies.logs()}`);
    } finally {
      await copies.close();
    }
  };
  const queue = Object.entries(all).values();
  const work = async () => {
    for (const [name, scenario] of queue) results.set(name, await play(scenario).catch((error) => error));
  };
  test.before(() => Promise.all(Array.from({ length: SCENARIOS_AT_ONCE }, work)).then(() => {}));
  for (const name of Object.keys(all)) test(name, () => assert.ifError(results.get(name)));
}
