// A service that sums events by key reads a history, and is then rebuilt from it.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { connect } from '@nats-io/transport-node';
import { freePort } from '../../support/scratch.ts';
import { now } from '../load/clock.ts';
import { startBroker } from '../quadrille.ts';
import { figure, printTable } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { rssMiB } from '../usage.ts';

const STEP = 5000;

const moduleFor = (bin: string) => `
  import { defineEvent, defineService, on, query, z } from '${new URL('../internal/index.js', pathToFileURL(bin))}';
  const Placed = defineEvent({ type: 'order.placed', summary: '', data: z.object({ owner: z.number() }) });
  export default defineService({
    name: 'sums',
    migrations: ['CREATE TABLE sums (owner INTEGER PRIMARY KEY, n INTEGER)'],
    handlers: [
      on(Placed, {}, ({ owner }, { db }) => db.run('INSERT INTO sums VALUES (?, 1) ON CONFLICT DO UPDATE SET n = n + 1', owner)),
      query('total', z.object({}), (_, db) => db.get('SELECT total(n) AS n FROM sums').n),
    ],
  });`;

async function timeRebuild(sandbox: Sandbox, { bin }: Settings, events: number) {
  const port = await freePort();
  const env = { NATS_URL: `nats://127.0.0.1:${port}` };
  writeFileSync(join(sandbox.folder, 'sums.mjs'), moduleFor(bin));
  await startBroker(sandbox, port);
  sandbox.start('sums', process.execPath, [bin, 'run', './sums.mjs'], env);
  const nats = await connect({ servers: env.NATS_URL });
  sandbox.beforeClose(() => void nats.close());
  const hasRead = (count: number) =>
    sandbox.until(`${count} events`, async () => (await nats.request('rpc.sums.total')).json() === count);
  await hasRead(0);
  for (let sent = 1; sent <= events; sent++) {
    const envelope = { specversion: '1.0', id: randomUUID(), source: '/bench', type: 'order.placed' };
    nats.publish('order.placed', JSON.stringify({ ...envelope, data: { owner: sent % 10_000 } }));
    if (sent % STEP === 0 || sent === events) await hasRead(sent);
  }
  await sandbox.stop('sums');

  const start = now();
  const rebuilding = promisify(execFile)(process.execPath, [bin, 'rebuild', 'sums'], { cwd: sandbox.folder, env });
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, rssMiB(rebuilding.child.pid ?? 0) || 0)), 100);
  await rebuilding.finally(() => clearInterval(sampler));
  const seconds = (now() - start) / 1000;
  return [figure(events), seconds, events / seconds, peak];
}

export async function rebuild(settings: Settings) {
  const rows = [];
  for (const events of settings.quick ? [20_000, 100_000] : [100_000, 1_000_000]) {
    rows.push(await Sandbox.use((sandbox) => timeRebuild(sandbox, settings, events)));
  }
  printTable('quadrille rebuild', ['Events', 'Seconds', 'Events a second', 'Peak RSS in MiB'], rows);
}
