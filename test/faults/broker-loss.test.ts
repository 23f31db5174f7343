// Whatever the broker loses, the services put back, with no operator and no repeated effect.
import { rmSync } from 'node:fs';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { command, defineEvent, defineService, defineTimer, on, onTimer, z } from '../../internal/runtime/index.ts';
import { until } from '../support/wait.ts';
import { cutTail, deleteStore, emptyConsumers, streamFolder } from './chaos/damage.ts';
import { noter, Sent, sender } from './fixtures/toy.ts';
import { NEVER, NOTER_CONSUMER, names, type Rig, rigged } from './rig.ts';

const LOSSES: Record<string, (rig: Rig) => Promise<unknown>> = {
  'the tail of its store': ({ restartBroker }) => restartBroker((dir) => assert.ok(cutTail(dir, 'TOY', 0.7))),
  "its consumers' state": ({ restartBroker }) => restartBroker((dir) => assert.ok(emptyConsumers(dir, 'TOY'))),
  'its whole store': ({ restartBroker }) => restartBroker(deleteStore),
  'a message from the middle of a stream': ({ manager }) => manager.streams.deleteMessage('TOY', 20),
  'a consumer': ({ manager }) => manager.consumers.delete('TOY', NOTER_CONSUMER),
  'a stream': ({ manager }) => manager.streams.delete('TOY'),
  'a stream to a purge': ({ manager }) => manager.streams.purge('TOY'),
};

const [read, unread, later] = [names(40, 'read'), names(40, 'unread'), names(80, 'later')];

for (const [what, lose] of Object.entries(LOSSES)) {
  test(
    `the broker loses ${what} while the services run`,
    rigged(async (rig) => {
      const [source, service, absent] = await Promise.all(
        [sender, noter(), noter(undefined, 'absent')].map((one) => rig.run(one)),
      );
      await absent.stop();
      await source.send(read);
      await service.notesOnce(read);
      await lose(rig);
      await source.send(later);
      await service.notesOnce([...read, ...later]);
      await (await rig.run(noter(undefined, 'absent'))).notesOnce([...read, ...later]);
    }),
  );

  test(
    `the broker loses ${what} while they are stopped, and others reuse the sequence numbers`,
    rigged(async (rig) => {
      const [source, service] = await Promise.all([rig.run(sender), rig.run(noter())]);
      await source.send(read);
      await service.notesOnce(read);
      await service.stop();
      await source.send(unread);
      await source.stop();
      await lose(rig);
      const other = await rig.run({ ...sender, name: 'other' });
      await other.send(later);
      await other.recorded();
      const [, returned] = await Promise.all([rig.run(sender), rig.run(noter())]);
      await returned.notesOnce([...read, ...unread, ...later]);
    }),
  );
}

test(
  'a power cut takes part of an older block and spares the newest',
  rigged(async ({ run, restartBroker, client, held }) => {
    const source = await run(sender);
    const all: string[] = [];
    for (const name of names(40)) {
      await client.jetstream().publish('toy.padding', Buffer.alloc(500_000));
      await source.send([name]);
      all.push(name);
    }
    await source.recorded();
    await restartBroker((dir) => assert.ok(cutTail(dir, 'TOY', 0.5, 1)));
    await (await run(noter())).notesOnce(all);

    await source.recorded();
    await source.stop();
    const restored = await held();
    await (await run(sender)).stop();
    assert.is(await held(), restored, 'a hole is made good only once');
  }),
);

test(
  'a stream whose folder vanishes under a running broker takes events again',
  rigged(async ({ run, broker, client, restartBroker }) => {
    const [source, service] = await Promise.all([run(sender), run(noter())]);
    rmSync(streamFolder(broker.storeDir, 'TOY'), { recursive: true, maxRetries: 5 });
    // The broker notices only when it needs a new block.
    const all = names(2500, 'x'.repeat(500));
    await source.send(all);
    // Later versions stop a stream that they cannot write, until they are restarted.
    if (!/^2\.(9|10)\./.test(client.info.version)) await restartBroker();
    await service.notesOnce(all);
    await service.recorded();
    await source.send(['last']);
    await service.notesOnce([...all, 'last']);
  }),
);

test(
  'a purge is noticed before any receipt has been saved',
  rigged(async ({ run, manager, held }) => {
    const source = await run(sender, { checkpointEvery: 1000 });
    await source.send(unread);
    await until(async () => (await held()) === unread.length, 'the events');
    await manager.streams.purge('TOY');
    await source.send(later);
    await (await run(noter())).notesOnce([...unread, ...later]);
  }),
);

test(
  'a commit made while the broker is down is published after a restart, with nothing new sent',
  rigged(async ({ run, start, broker }) => {
    await broker.kill();
    const source = start(sender);
    await source.send(unread);
    await source.crash();
    await broker.start();
    await run(sender);
    await (await run(noter())).notesOnce(unread);
  }),
);

test(
  'a kill between publishing and recording it has one effect, though the duplicate window has passed',
  rigged(async ({ run, manager, held, client }) => {
    const service = await run(noter());
    await manager.streams.update('TOY', { duplicate_window: 100e6 });
    const source = await run(sender, { checkpointEvery: NEVER });
    await source.send(read);
    await service.notesOnce(read);
    await source.crash();
    const probe = () => client.jetstream().publish('toy.probe', '', { msgID: 'probe' });
    await probe();
    await until(async () => !(await probe()).duplicate, 'the duplicate window to pass');

    await (await run(sender)).send(['last']);
    await service.notesOnce([...read, 'last']);
    assert.is(await held(), 2 * read.length + 1);
  }),
);

/** Pulls from a service's own consumer, as a stray client might. */
async function steal({ client }: Rig, consumer: string, answer: string) {
  const message = await client.request(`$JS.API.CONSUMER.MSG.NEXT.TOY.${consumer}`, '1', {
    timeout: 10_000,
    noMux: true,
  });
  await client.request(message.reply, answer);
}

test(
  'a message whose deliveries someone else has exhausted is still handled',
  rigged(async (rig) => {
    await (await rig.run(noter(), { maxDeliver: 3 })).stop();
    await rig.publish({ name: 'a' });
    for (const _ of names(3)) await steal(rig, NOTER_CONSUMER, '-NAK');
    await (await rig.run(noter(), { maxDeliver: 3 })).notesOnce(['a']);
  }),
);

test(
  'a message that someone else takes from a running service is handled before any timer',
  rigged(async (rig) => {
    const heard: string[] = [];
    const Wait = defineTimer('wait');
    const wait = command('wait', z.null(), { sets: [Wait] }, (_, { setTimer, now }) => setTimer(Wait, 'a', now));
    const handlers = [
      wait,
      on(Sent, {}, ({ name }) => void heard.push(name)),
      onTimer(Wait, {}, () => void heard.push('timer')),
    ];
    const { host } = await rig.run(defineService({ name: 'noter', handlers }));
    const feed = host.sync.consumers.find(({ definition }) => definition.name === NOTER_CONSUMER);
    feed.stopPulling();
    await host.bus.connection.flush();
    await rig.publish({ name: 'stolen' });
    await steal(rig, NOTER_CONSUMER, '+ACK');
    await host.call(wait, null);
    await until(() => heard.length === 2, 'the message and the timer');
    assert.equal(heard, ['stolen', 'timer']);
  }),
);

test(
  'a message that is purged while it waits for a retry does not hold the service back',
  rigged(async ({ run, publish, manager }) => {
    const service = await run(noter((name) => assert.is.not(name, 'sick')));
    await publish({ name: 'sick' });
    await until(() => service.store.failures.count === 1, 'the failure');
    await manager.streams.purge('TOY');
    await publish({ name: 'healthy' });
    await service.notesOnce(['healthy']);
  }),
);

test(
  'an outcome that is emitted again under its identity does not hide the loss of the events before it',
  rigged(async ({ run, manager, held }) => {
    const Ended = defineEvent({ ...Sent, type: 'toy.ended', outcome: true });
    const end = command('end', z.null(), { emits: [Ended] }, (_, { emit }) =>
      emit(Ended, { name: 'x' }, { identity: 'x' }),
    );
    const source = await run({ ...sender, handlers: [...sender.handlers, end] });
    for (const act of [
      () => source.host.call(end, null),
      () => source.send(['a']),
      () => source.host.call(end, null),
    ]) {
      await act();
      await source.recorded();
    }
    assert.is(source.store.receipts.latest('TOY').streamSeq, (await manager.streams.info('TOY')).state.last_seq);
    assert.is(await held(), 1);
  }),
);

test(
  'after the loss of the broker, a timer waits for a writer that comes back later with the answer',
  rigged(async ({ run, restartBroker }) => {
    const heard: string[] = [];
    const Wait = defineTimer('wait');
    const wait = command('wait', z.null(), { sets: [Wait] }, (_, { setTimer, now }) => setTimer(Wait, 'a', now));
    const handlers = [
      wait,
      on(Sent, {}, () => void heard.push('answer')),
      onTimer(Wait, {}, () => void heard.push('timer')),
    ];
    const waiter = defineService({ name: 'waiter', handlers });
    const source = await run(sender);
    await (await run(waiter)).stop();
    await source.send(['a']);
    await source.stop();
    await restartBroker(deleteStore);
    await (await run(waiter)).host.call(wait, null);
    await run(sender);
    await until(() => heard.length === 2, 'the answer and the timer');
    assert.equal(heard, ['answer', 'timer']);
  }),
);

test.run();
