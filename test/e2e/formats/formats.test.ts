import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { peek, storePath } from '../../../internal/runtime/store/files.ts';
import { repoPath } from '../../support/node.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const SAVED = repoPath('test/e2e/formats/saved');
const TWO_HOURS = 7_200_000;

/** A later version may add fields to an answer, so only those that were there are compared. */
function onlyAsIn(saved, actual) {
  if (typeof saved !== 'object' || !saved || typeof actual !== 'object' || !actual) return actual;
  if (Array.isArray(actual)) return actual.map((item, i) => onlyAsIn(saved[i], item));
  return Object.fromEntries(Object.keys(saved).map((key) => [key, onlyAsIn(saved[key], actual[key])]));
}

const WAYS = {
  async 'a backup'(system, saved: string) {
    assert.is((await system.cli(['restore', saved])).stderr, '');
  },

  async "a data folder, with its broker's data"({ broker, data }, saved: string) {
    await broker.kill();
    cpSync(saved, data, { recursive: true });
    cpSync(join(saved, 'jetstream'), join(broker.storeDir, 'jetstream'), { recursive: true });
    await broker.start();
  },
};

const cases = readdirSync(SAVED).flatMap((name) =>
  Object.entries(WAYS)
    .slice(0, existsSync(join(SAVED, name, 'jetstream')) ? 2 : 1)
    .map(([way, open]) => ({ name, way, open })),
);

for (const { name, way, open } of cases) {
  test(`${way} of ${name} opens two hours after it was saved, with all that it held`, async () => {
    const { time, keys, ids, later, webhook, reservations, answers } = JSON.parse(
      readFileSync(join(SAVED, name, 'held.json'), 'utf8'),
    );
    const system = await testSystem({
      fleet: null,
      env: {
        NODE_OPTIONS: `--import=${pathToFileURL(repoPath('test/e2e/formats/fixtures/calendar.mjs'))}`,
        QUADRILLE_PUBLIC_URL: 'https://drones.example',
        SHIFT_MS: `${time + TWO_HOURS - Date.now()}`,
      },
    });
    const as = (key: string) => ({ authorization: `Bearer ${keys[key]}` });
    const get = (path: string) => system.get(path, as('operator'));
    const becomes = (id: string, status: string) =>
      until(async () => (await get(`/api/deliveries/${id}`)).status === status, `${id} to be ${status}`);

    try {
      await open(system, join(SAVED, name));
      await system.run(['package', 'drone', 'delivery', 'notifier']);
      await system.run(['gateway']);

      for (const [path, saved] of Object.entries(answers)) assert.equal(onlyAsIn(saved, await get(path)), saved, path);
      const { trackingUrl, packageInfo, createdAt } = await get(`/api/deliveries/${ids.scheduled}`);
      const tracked = await system.get(new URL(trackingUrl).pathname, { accept: 'application/json' });
      assert.is(tracked.status, 'scheduled');
      const found = await get(`/api/deliveries?packageId=${packageInfo.packageId}&from=${createdAt}`);
      assert.ok(found.items.some(({ id }) => id === ids.scheduled));
      const [{ deliveryId, from, to }] = reservations;
      const { droneId } = await get(`/api/deliveries/${deliveryId}`);
      const [kept] = (await get(`/api/drones/${droneId}`)).reservations;
      assert.equal([kept.deliveryId, kept.from, kept.to], [deliveryId, from, to]);

      const mayRead = async (key: string) => (await system.http('GET', '/api/deadletters', undefined, as(key))).status;
      assert.equal(await Promise.all(['operator', 'owner', 'revoked'].map(mayRead)), [200, 403, 401]);
      assert.is(await system.book(later, { ...as('owner'), 'idempotency-key': 'once' }), ids.scheduled);
      assert.equal(
        peek(storePath(system.data, 'notifier'), (db) => db.all('SELECT secret FROM webhooks')),
        [{ secret: webhook.secret }],
      );

      await becomes(ids.inFlight, 'scheduled');
      // Its timer was set for an hour.
      await becomes(ids.overdue, 'failed');
      await becomes(ids.awaitingConfirmation, 'awaitingConfirmation');
      assert.is((await get('/api/deadletters')).items.length, 1);
      if (way !== 'a backup') {
        const { retentionMs, services } = await get('/api/status');
        assert.is(retentionMs, 36_500 * 86_400_000);
        const manager = await (await system.nats()).jetstreamManager();
        assert.is((await manager.streams.info('DELIVERY')).config.compression, 's2');
        const found = await manager.consumers.list('DELIVERY').next();
        const used = services.flatMap(({ consumers }) => consumers).filter(({ stream }) => stream === 'DELIVERY');
        assert.equal(found.map(({ name }) => name).sort(), used.map(({ name }) => name).sort());
      }
    } finally {
      await system.close();
    }
  });
}

test.run();
