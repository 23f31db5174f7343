import { deepEqual, equal } from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { test } from 'uvu';
import { systemClock } from '../../../internal/runtime/api/clock.ts';
import { Session } from '../../../internal/runtime/bus/session.ts';
import { defineService } from '../../../internal/runtime/index.ts';
import { openStore } from '../../../internal/runtime/store/store.ts';
import { Relay } from '../../../internal/runtime/sync/relay.ts';
import { SimulatedDatabase } from '../../../internal/testing/database.ts';

const service = defineService({ name: 'writer', summary: 'Has an outbox.', handlers: [] });

/** A relay that has published row 1, and waits for the broker to acknowledge rows 2 to 4. */
async function midBatch() {
  const store = openStore(new SimulatedDatabase(), service, systemClock);
  store.db.write(() => {
    for (const time of [1, 2, 3, 4]) {
      const body = JSON.stringify({ subject: 'k', time });
      store.outbox.add({ id: `e${time}`, type: 'shop.sold', key: 'k', time, body });
    }
  });
  const stream: { body: string }[] = [];
  let answer = () => {};
  const bus = {
    read: async (_stream, seq: number) => stream[seq - 1],
    publish: (messages) => {
      const lastSeq = stream.push(...messages);
      return new Promise((resolve) => {
        answer = () => resolve(lastSeq);
      });
    },
  };
  const relay = new Relay({ store, service, bus, tally: { emitted: new Map() }, maxPayload: 1e6 } as never, 'SHOP');
  const session = new Session(systemClock);
  const acknowledge = () => {
    answer();
    return setImmediate();
  };
  relay.start(session);
  await acknowledge();
  const progress = relay.progress();
  const steps = {
    acknowledge,
    save: () => {
      store.db.write(progress.save);
      progress.saved();
    },
    prune: () => store.db.write(() => store.outbox.prune(100, relay.lastPassed(1), 500)),
  };
  const hasLostBefore = (firstSeq: number) =>
    relay.hasLost(session, { firstSeq, lastSeq: 4, missing: 0, room: Number.POSITIVE_INFINITY, maxAge: 0 });
  return { relay, outbox: store.outbox, steps, hasLostBefore };
}

for (const order of [
  ['acknowledge', 'save', 'prune'],
  ['save', 'acknowledge', 'prune'],
  ['save', 'prune', 'acknowledge'],
]) {
  test(`the stream must keep the whole of a batch, and a purge of it is noticed: ${order.join(', ')}`, async () => {
    const { relay, outbox, steps, hasLostBefore } = await midBatch();
    for (const step of order) {
      await steps[step]();
      equal(relay.firstKept, 1, `after ${step}`);
    }
    const kept = [...outbox.after(0)].map(({ seq }) => seq);
    deepEqual(kept, [2, 3, 4]);
    equal(await hasLostBefore(1), false);
    equal(await hasLostBefore(4), true);
  });
}

test.run();
