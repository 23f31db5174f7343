import { deepEqual, equal, ok, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { connect } from 'nats';
import { test } from 'uvu';
import { startBroker } from '../../../internal/platform/broker/start.ts';
import { UserError } from '../../../internal/runtime/api/errors.ts';
import { openConnection } from '../../../internal/runtime/bus/connect.ts';
import { localBroker, testBroker } from '../../support/broker.ts';
import { folderWith } from '../../support/files.ts';
import { startNode } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { until } from '../../support/wait.ts';

async function withJetStream(url, use) {
  const client = await connect({ servers: url, reconnect: false });
  try {
    return await use(await client.jetstreamManager(), client);
  } finally {
    await client.close();
  }
}
const streamCount = (url) => withJetStream(url, async (manager) => (await manager.getAccountInfo()).streams);
const oneLine = (pattern) => (error) =>
  error instanceof UserError && !error.message.includes('\n') && pattern.test(error.message);

test('JetStream answers the moment the start resolves, on loopback, with the extra flags', async () => {
  const broker = await startBroker({ dataDir: join(tempDir(), 'new folder'), port: 0, args: ['--name', 'named'] });
  const info = await withJetStream(broker.url, (_, client) => client.info).finally(() => broker.process.kill());
  deepEqual([info.host, info.server_name, info.jetstream], ['127.0.0.1', 'named', true]);
});

test('a taken port is explained before the store is touched', async () => {
  const [port, dataDir] = [await freePort(), tempDir()];
  const holder = createServer().listen(port, '127.0.0.1').unref();
  await once(holder, 'listening');
  await rejects(startBroker({ dataDir, port }), oneLine(new RegExp(`^Port ${port} is already in use`)));
  deepEqual(readdirSync(dataDir), []);
});

test("any other failure to start carries the server's own reason", async () => {
  const file = join(folderWith({ file: '' }), 'file');
  await rejects(startBroker({ dataDir: file, port: 0 }), oneLine(/did not start: .*storage directory/));
  await rejects(startBroker({ dataDir: tempDir(), port: 0, args: ['--nonsense'] }), oneLine(/not defined: -nonsense/));
});

test('the server does not outlive a parent that is killed', async () => {
  const script = `const { startBroker } = await import('./internal/platform/broker/start.ts');
    console.log((await startBroker({ dataDir: process.argv[1], port: 0 })).url);`;
  const parent = startNode(['--input-type=module', '-e', script, tempDir()]);
  const [url] = await until(() => parent.output().match(/nats:\S+/), 'the address');
  const client = await connect({ servers: url, reconnect: false });
  parent.child.kill('SIGKILL');
  await until(() => client.isClosed(), 'the server to end');
});

test('a local broker comes back from a kill on the same port, with its store', async () => {
  const broker = await localBroker();
  await withJetStream(broker.url, (manager) => manager.streams.add({ name: 'KEPT' }));
  await broker.kill('SIGKILL');
  await rejects(streamCount(broker.url), /CONNECTION_REFUSED/);
  await broker.start();
  equal(await streamCount(broker.url), 1);
  ok(readdirSync(broker.storeDir).includes('jetstream'));
  await broker.kill('SIGSTOP');
  await broker.stop();
  await broker.stop();
  await rejects(streamCount(broker.url), /CONNECTION_REFUSED/);
});

test('an attempt to connect to a frozen broker leaves no socket open', async () => {
  // For a frozen process, the system accepts a connection and says nothing.
  const frozen = createServer().listen(0, '127.0.0.1');
  await once(frozen, 'listening');
  const accepted = once(frozen, 'connection');
  const { port } = frozen.address() as AddressInfo;
  await rejects(openConnection({ servers: `127.0.0.1:${port}`, timeout: 200 }), /timeout/);
  const [socket] = await accepted;
  try {
    await until(() => socket.resume().destroyed, 'the socket to be closed');
  } finally {
    socket.destroy();
    frozen.close();
  }
});

test('a test broker starts empty', async () => {
  const broker = await testBroker();
  equal(await streamCount(broker.url).finally(broker.stop), 0);
});

test.run();
