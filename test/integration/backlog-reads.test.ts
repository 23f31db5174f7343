// Older brokers read a whole block from disk for each message of a consumer with several filters, unless the pull makes
// them keep it. Only nats-server 2.10 to 2.11.5 can fail this test. Linux counts the bytes that a process reads.
import { equal, ok } from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { test } from 'uvu';
import { startBroker } from '../../internal/platform/broker/start.ts';
import { NatsBus } from '../../internal/runtime/bus/nats-bus.ts';
import { eventStream } from '../../streams/topology.ts';
import { tempDir } from '../support/scratch.ts';

const [MESSAGES, SIZE, BATCH] = [1000, 1000, 50];
const subjects = ['order.placed', 'order.paid'];
const consumer = { stream: 'ORDER', name: 'reader', subjects, ackWait: 60_000, maxDeliver: 5 };
const onLinux = process.platform === 'linux' ? test : test.skip;

async function withBroker<T>(dataDir: string, use: (bus, bytesRead: () => number) => Promise<T>): Promise<T> {
  const { url, process: server } = await startBroker({ dataDir, port: 0 });
  const bytesRead = () => Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${server.pid}/io`, 'utf8'))?.[1]);
  const bus = new NatsBus({ name: 'test', env: { NATS_URL: url } });
  try {
    return await use(await bus.connect(), bytesRead);
  } finally {
    await bus.close();
    server.kill();
    await once(server, 'exit');
  }
}

function drain(bus): Promise<number> {
  return new Promise((resolve, reject) => {
    let [count, pending] = [0, 1];
    const pull = bus.pull(consumer, {
      onDelivery(message) {
        count++;
        pending = message.pending;
        message.ack();
      },
      onEnd() {
        if (pending > 0) return pull.request(BATCH);
        pull.close();
        resolve(count);
      },
      onTrouble: (reason) => reject(new Error(reason)),
    });
    pull.request(BATCH);
  });
}

onLinux('a backlog on several subjects is not read from disk again for each message', async () => {
  const dataDir = tempDir();
  await withBroker(dataDir, async (bus) => {
    await bus.createStream(eventStream('ORDER', {}));
    await bus.createConsumer(consumer, 1);
    await bus.publish(
      Array.from({ length: MESSAGES }, (_, i) => ({ subject: subjects[i % 2], body: 'x'.repeat(SIZE) })),
    );
  });
  // A broker that has just started has no block in memory.
  await withBroker(dataDir, async (bus, bytesRead) => {
    const before = bytesRead();
    equal(await drain(bus), MESSAGES);
    const times = (bytesRead() - before) / (MESSAGES * SIZE);
    ok(times < MESSAGES / 5, `the broker read the backlog ${times} times`);
  });
});

test.run();
