// A search for text cannot see into compressed data, so each test first shows that it finds what is to be erased.
import { deepEqual, equal, ok } from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { jetstreamManager } from '@nats-io/jetstream';
import { test } from 'uvu';
import { systemClock } from '../../internal/runtime/api/clock.ts';
import { NatsBus } from '../../internal/runtime/bus/nats-bus.ts';
import { defineService } from '../../internal/runtime/index.ts';
import { openDurable, storePath } from '../../internal/runtime/store/files.ts';
import { openStore } from '../../internal/runtime/store/store.ts';
import { eventStream, paddingSubject } from '../../streams/topology.ts';
import { localBroker } from '../support/broker.ts';
import { foundIn } from '../support/files.ts';
import { tempDir } from '../support/scratch.ts';
import { until } from '../support/wait.ts';

const noise = (bytes: number) => randomBytes(bytes).toString('hex');

test("a purge that passes the padding removes an event from the broker's compressed blocks", async () => {
  const broker = await localBroker();
  const bus = await new NatsBus({ name: 'test', env: { NATS_URL: broker.url } }).connect();
  try {
    await bus.createStream(eventStream('TOY', {}));
    // S2 writes what it has not seen before as it is.
    const secret = noise(16);
    const files = () => foundIn(broker.storeDir, new RegExp(secret, 'g')).map(({ file }) => file);
    await bus.publish([{ subject: 'toy.sent', id: undefined, body: secret }]);
    ok(await bus.pad('TOY', 0));
    const { lastSeq } = await bus.stream('TOY');
    const later = { subject: 'toy.sent', id: undefined, body: ' '.repeat(1000) };
    await bus.publish(Array.from({ length: 5000 }, () => later));
    const isCompressed = (file: string) => readFileSync(join(broker.storeDir, file), 'latin1').startsWith('cmp');
    await until(() => files().some(isCompressed), 'a compressed block with the event');

    await bus.purge('TOY', { through: lastSeq });
    await until(() => files().length === 0, 'the files to be clean');
  } finally {
    await bus.close();
    await broker.kill();
  }
});

test('a stream is not compressed until the shorter padding of format 3 has been purged', async () => {
  const broker = await localBroker();
  const bus = await new NatsBus({ name: 'test', env: { NATS_URL: broker.url } }).connect();
  try {
    const [stream, subject] = [eventStream('TOY', {}), paddingSubject('TOY')];
    const { streams } = await jetstreamManager(bus.connection);
    const compressionOnceUpdated = async () => {
      await bus.updateStream(stream);
      return (await streams.info('TOY')).config.compression;
    };
    await bus.createStream({ ...stream, compressed: false });
    await streams.update('TOY', { subjects: [stream.subjects, subject] });
    await bus.publish([{ subject, id: undefined, body: '{"end":true}' }]);
    ok(await bus.pad('TOY', 1));
    equal(await compressionOnceUpdated(), 'none');
    await bus.purge('TOY', { through: 1 });
    equal(await compressionOnceUpdated(), 's2');
  } finally {
    await bus.close();
    await broker.kill();
  }
});

test("pruning an erased key's events calls for a wipe, which leaves nothing of their chunk in the store's files", () => {
  const folder = tempDir();
  const db = openDurable(storePath(folder, 'writer'));
  try {
    const { outbox, erasures } = openStore(db, defineService({ name: 'writer', handlers: [] }), systemClock);
    const wipe = () => {
      const { unwiped } = erasures;
      ok(unwiped);
      Array.from(db.wipe());
      db.write(() => erasures.noteWiped(unwiped));
    };
    db.write(() => {
      for (let time = 1; time <= 40; time++) {
        const key = time <= 20 ? 'gone' : 'kept';
        outbox.add({ id: `e${time}`, type: 'toy.sent', key, time, body: key === 'gone' ? `"${noise(600)}"` : '{}' });
      }
      erasures.add('gone', 40);
    });
    wipe();
    const chunk = db.get<{ rows: Buffer }>('SELECT rows FROM runtime_outbox_chunks').rows.toString('hex');
    const pieces = new RegExp(chunk.match(/.{32}/g).join('|').replace(/\w\w/g, '\\x$&'), 'g');
    ok(foundIn(folder, pieces).length > 700);

    db.write(() => outbox.prune(21, outbox.lastSeq, 500));
    wipe();
    deepEqual(foundIn(folder, pieces), []);
    deepEqual([outbox.about('gone', 40).length, outbox.about('kept', 40).length], [0, 20]);
  } finally {
    db.close();
  }
});

test.run();
