// An application's routes and the client, each against the same work by a plain NATS request or message.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { connect as connectNats } from '@nats-io/transport-node';
import { connect } from 'quadrille/client';
import { Pool } from 'undici';
import { repoPath } from '../../support/node.ts';
import { freePort } from '../../support/scratch.ts';
import { NATS_SERVER } from '../quadrille.ts';
import { Added, Asked, add, find, notes } from './notes-app.mjs';
import { Arrivals, compared, pace, type Row, type Scenario, smallAndLarge, times } from './pace.ts';
import type { Rig } from './rig.ts';

type Operation = (id: string) => Promise<unknown>;

/** A second system beside the rig's, which is idle meanwhile. */
async function startNotes({ sandbox, settings }: Rig) {
  const [port, natsPort] = [await freePort(), await freePort()];
  const flags = ['--app', repoPath('test/bench/wide/notes-app.mjs'), '--port', port, '--nats-port', natsPort];
  const env = { QUADRILLE_DATA: 'notes', NODE_OPTIONS: settings.nodeOptions, NATS_SERVER_BIN: NATS_SERVER };
  sandbox.start('notes', process.execPath, [settings.bin, 'up', ...flags.map(String)], env);
  const pool = new Pool(`http://127.0.0.1:${port}`);
  async function http(method: 'GET' | 'POST', path: string, body?: object, headers = {}) {
    const response = await pool.request({ method, path, headers, body: body ? JSON.stringify(body) : null });
    const text = await response.body.text();
    assert(response.statusCode < 300, `${method} ${path} answered ${response.statusCode}: ${text}`);
    return JSON.parse(text);
  }
  await sandbox.until('the notes service', () => http('POST', '/notes', { id: randomUUID() }));
  const natsUrl = `nats://127.0.0.1:${natsPort}`;
  const client = await connect({ natsUrl, data: `${sandbox.folder}/notes` });
  const nats = await connectNats({ servers: natsUrl, noAsyncTraces: true });
  const added = new Arrivals();
  nats.subscribe(Added.type, { callback: (_, message) => added.note(message.json<{ subject: string }>().subject) });
  const disconnect = () => Promise.all([client.close(), nats.close(), pool.destroy()]);
  sandbox.beforeClose(disconnect);
  return { http, client, nats, added, stop: () => disconnect().then(() => sandbox.stop('notes')) };
}

export const application: Scenario = async (rig) => {
  const { http, client, nats, added, stop } = await startNotes(rig);
  const request = async (name: string, id: string) =>
    (await nats.request(`rpc.notes.${name}`, JSON.stringify({ id }), { timeout: 30_000 })).json();
  const checked = (operation: Operation) => async (id: string) => assert.deepEqual(await operation(id), { id });
  const stored = times(5000).map(() => randomUUID());
  await pace(rig, stored, 64, (id) => http('POST', '/notes', { id }));

  const onNew = (name: string, act: Operation, effect?: Operation) =>
    smallAndLarge(rig, name, ({ count, width }) =>
      pace(
        rig,
        times(count).map(() => randomUUID()),
        width,
        act,
        effect,
      ),
    );
  const onStored = (name: string, act: Operation) =>
    smallAndLarge(rig, name, ({ count, width }) => pace(rig, stored.slice(0, count), width, checked(act)));
  const against = (peer: Row, ...rows: Row[]) => [peer, ...rows.map((row) => compared(row, peer))];
  const handled: Operation = (id) => added.of(id);

  const rows = [
    ...against(
      await onNew(
        'Command by `nats req`',
        checked((id) => request('add', id)),
      ),
      await onNew(
        '… by a route',
        checked((id) => http('POST', '/notes', { id })),
      ),
      await onNew(
        '… by a route, with a key',
        checked((id) => http('POST', '/notes', { id }, { 'idempotency-key': id })),
      ),
      await onNew(
        '… by the client',
        checked((id) => client.call(notes, add, { id })),
      ),
    ),
    ...against(
      await onStored('Query by `nats req`', (id) => request('find', id)),
      await onStored('… by a route', (id) => http('GET', `/notes/${id}`)),
      await onStored('… by the client', (id) => client.call(notes, find, { id })),
      await onStored('… `waitFor` an earlier event', async (id) => (await client.waitFor(id, [Added])).data),
    ),
    ...against(
      await onNew(
        'Event by `nats pub`, until handled',
        async (id) => nats.publish(Asked.type, JSON.stringify({ id })),
        handled,
      ),
      await onNew('… by a route', (id) => http('POST', '/requests', { id }), handled),
      await onNew(
        '… by the client, with `waitFor`',
        (id) => client.publish(Asked, { id }),
        (id) => client.waitFor(id, [Added]),
      ),
    ),
  ];
  await stop();
  return rows;
};
