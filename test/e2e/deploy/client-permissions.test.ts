import { deepEqual, equal, rejects } from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'uvu';
import { connect } from '../../../internal/platform/client/index.ts';
import { localBroker } from '../../support/broker.ts';
import { folderWith } from '../../support/files.ts';
import { repoPath } from '../../support/node.ts';
import { startCli, testSystem } from '../../support/system.ts';
import { orders, Paid, Placed, place, Shipped } from '../extending/fixtures/routed.js';

const env = {
  QUADRILLE_APP: repoPath('test/e2e/extending/fixtures/routed.js'),
  QUADRILLE_CELL: 'west',
  NATS_PASSWORD: 'secret',
};
const users = (await startCli(['permissions', '--with-client'], env).done).stdout;
const folder = folderWith({ 'users.conf': users, 'nats.conf': 'authorization {\ntimeout: 10\ninclude users.conf\n}' });
for (const [, variable] of users.matchAll(/password: \$(\w+)/g)) process.env[variable] = 'secret';
const broker = await localBroker(['--config', join(folder, 'nats.conf')]);
const system = await testSystem({ broker, fleet: null, env });

test.after(() => system.close().then(() => broker.kill()));

test('routes and the client work with the generated users, and a client cannot emit for a service', async () => {
  const running = await Promise.all(
    ['gateway', 'orders'].map((name) => system.run([name], { NATS_USER: `west.${name}` })),
  );
  const client = await connect({ env: { ...system.environment, NATS_USER: 'west.client' } });
  const patiently = { timeout: 30_000 };
  try {
    const { orderId } = await client.call(orders, place, {});
    await client.waitFor(orderId, [Placed], patiently);
    await client.publish(Paid, { orderId, cents: 1n });
    await client.waitFor(orderId, [Paid], patiently);
    equal((await system.http('POST', '/orders/routed/payments', { cents: '1' })).status, 202);
    await client.waitFor('routed', [Shipped], patiently);
    deepEqual(await system.get('/orders/routed/payments'), ['operator']);
    await rejects(client.publish({ ...Placed, external: true }, { orderId }, { timeout: 1 }), { name: 'Unavailable' });
    deepEqual(
      running.map(({ printed }) => printed.stderr.match(/.*Permissions Violation.*/g)),
      [null, null],
    );
  } finally {
    await client.close();
  }
});

test.run();
