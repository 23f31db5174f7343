import { deepEqual, equal, ok } from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, get, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { test } from 'uvu';
import { streamEvents } from '../../../internal/drones/routes/event-stream.ts';
import { sharedReads } from '../../../internal/drones/routes/shared-reads.ts';
import { Watchers } from '../../../internal/drones/routes/watchers.ts';
import { MAX_STREAMS } from '../../../internal/platform/http/access.ts';
import { until } from '../../support/wait.ts';
import { sharedSystem } from './support.ts';

const system = await sharedSystem({}, ['gateway']);

/** Opens a stream, and reads none of it. */
async function open(url: string, headers = {}): Promise<IncomingMessage> {
  const [response] = await once(get(url, { headers: { accept: 'text/event-stream', ...headers } }), 'response');
  return response;
}

const eventsUrl = (id: string) => `${system.url}/api/deliveries/${id}/events`;

test('a stream tells nginx not to buffer it', async () => {
  const stream = await open(eventsUrl(await system.book()));
  equal(stream.destroy().headers['x-accel-buffering'], 'no');
});

test('a key has a limit of open streams, which costs other keys nothing', async () => {
  const keyFor = async (owner: string) => ({
    authorization: `Bearer ${(await system.cli(['keys', 'add', '--owner', owner])).stdout.trim()}`,
  });
  const [acme, rival] = [await keyFor('acme'), await keyFor('rival')];
  const url = eventsUrl(await until(() => system.book({ ownerId: null }, acme), "acme's key"));
  const rivalsUrl = eventsUrl(await until(() => system.book({ ownerId: null }, rival), "rival's key"));
  const statusOf = async (...args: Parameters<typeof open>) => (await open(...args)).destroy().statusCode;
  equal(await statusOf(rivalsUrl, acme), 404);
  const streams = await Promise.all(Array.from({ length: MAX_STREAMS }, () => open(url, acme)));
  try {
    ok(streams.every(({ statusCode }) => statusCode === 200));
    deepEqual([await statusOf(url, acme), await statusOf(rivalsUrl, rival)], [429, 200]);
    streams[0].destroy();
    await until(async () => (await statusOf(url, acme)) === 200, 'the place to be free');
  } finally {
    for (const stream of streams) stream.destroy();
  }
});

test('a stream is written no faster than its client reads', async () => {
  const data = 'x'.repeat(100_000);
  const items = Array.from({ length: 300 }, (_, i) => ({
    id: `e${i}`,
    source: 'a',
    type: i === 299 ? 'delivery.completed' : 'delivery.progressed',
    data,
  }));
  const gateway: any = {
    deliveries: {
      find: async () => ({ delivery: { status: 'completed' } }),
      events: async () => ({ items, unavailable: [] }),
    },
    watchers: new Watchers({ subscribe: () => () => {}, onChange: () => () => {} } as any),
    access: { claimStream: () => () => {}, stillAdmits: () => true, whenCurrent() {} },
  };
  let served: ServerResponse | undefined;
  const server = createServer((request, raw) => {
    served = raw;
    void streamEvents(gateway, 'id', request as any, { raw, hijack: () => ({ raw }) } as any);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const stream = await open(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
    let bytes = 0;
    for await (const chunk of stream) {
      bytes += chunk.length;
      ok(served!.writableLength < 3 * data.length, `${served!.writableLength} bytes are buffered`);
    }
    ok(bytes > items.length * data.length);
  } finally {
    server.close().closeAllConnections();
  }
});

test('callers share a read, but never one that began before they asked', async () => {
  let reads = 0;
  const read = sharedReads(async () => ++reads);
  deepEqual(await Promise.all([read('a'), read('a'), read('a'), read('b')]), [1, 3, 3, 2]);
  equal(await read('a'), 4);
});

test.run();
