// Time passing, and space running out.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { describe } from '../../internal/runtime/api/description.ts';
import { defineService, defineTimer, on, onTimer } from '../../internal/runtime/index.ts';
import { retentionOf } from '../../internal/runtime/store/membership.ts';
import { retire } from '../../internal/runtime/sync/registry.ts';
import { until } from '../support/wait.ts';
import { deleteStore } from './chaos/damage.ts';
import { noter, Sent, sender } from './fixtures/toy.ts';
import { names, rigged, skippingClock } from './rig.ts';

const retention = 1500;
const DAY = 86_400_000;

const outlast = (milliseconds: number) => {
  const end = Date.now() + milliseconds;
  return until(() => Date.now() > end, 'the retention to pass');
};

test(
  'events wait for a service that is away for longer than the retention, and are pruned once it has read them',
  rigged(async ({ run, publish, held }) => {
    const source = await run(sender, { retention: 300 });
    await (await run(noter())).stop();
    await source.send(['from a service']);
    await publish({ name: 'from outside' });
    await outlast(1500);
    assert.is(await held(), 2);
    await (await run(noter())).notesOnce(['from a service', 'from outside']);
    await until(async () => (await held()) === 0 && source.store.outbox.oldest === undefined, 'the pruning');
  }),
);

test(
  'they also wait when the broker loses its data meanwhile, and with it all record of that service',
  rigged(async ({ run, restartBroker }) => {
    const source = await run(sender, { retention: 300 });
    await (await run(noter())).stop();
    await source.send(['a']);
    await source.recorded();
    await restartBroker(deleteStore);
    await outlast(2500);
    await (await run(noter())).notesOnce(['a']);
  }),
);

test(
  'nothing is kept for a service that has been retired',
  rigged(async ({ run, held }) => {
    const source = await run(sender, { retention: 300 });
    await (await run(noter())).stop();
    await source.send(['a']);
    await source.recorded();
    await retire(source.host.bus, describe(noter()), Date.now());
    await until(async () => (await held()) === 0, 'the pruning');
    const returned = await run(noter());
    await source.send(['b']);
    await returned.notesOnce(['b']);
  }),
);

test(
  'the retention outlives the broker, and reaches a service that was never given it',
  rigged(async ({ run, restartBroker, held }) => {
    const clock = skippingClock();
    const first = await run(sender, { retention: 90 * DAY });
    await first.send(['a']);
    await first.recorded();
    await (await run(noter())).stop();
    await first.stop();
    await restartBroker(deleteStore);
    clock.skip(30 * DAY);
    const [reader, source] = [await run(noter(), { clock }), await run(sender, { clock })];
    await reader.notesOnce(['a']);
    await outlast(500);
    await reader.stop();
    await source.stop();
    const again = await run(sender, { clock });
    await outlast(500);
    assert.equal([await held(), again.store.outbox.about('a', 5).length], [1, 1]);
  }),
);

for (const [what, damage] of Object.entries({
  'a purge of its oldest events': (streams) => streams.purge('TOY', { keep: 1 }),
  'an age limit': async (streams) => {
    await streams.update('TOY', { max_age: 1e8, duplicate_window: 1e8 });
    await until(async () => (await streams.info('TOY')).state.messages === 0, 'the events to expire');
  },
})) {
  test(
    `a stream that loses unread events to ${what} gets them again`,
    rigged(async ({ run, manager }) => {
      const source = await run(sender, { retention: DAY });
      await (await run(noter())).stop();
      await source.send(names(5));
      await source.recorded();
      await source.stop();
      await damage(manager.streams);
      await run(sender);
      await (await run(noter())).notesOnce(names(5));
    }),
  );
}

test(
  'an age limit that someone sets on a stream does not become the retention',
  rigged(async ({ run, manager }) => {
    await (await run(sender)).stop();
    await manager.streams.update('TOY', { max_age: 60e9 });
    const { host } = await run(sender);
    assert.is(retentionOf(host.sync.registration.membership), 7 * DAY);
    assert.is((await manager.streams.info('TOY')).config.max_age, 0);
  }),
);

test(
  'a stopped service that shares no stream holds nothing up',
  rigged(async ({ run }) => {
    await (await run(defineService({ name: 'bystander', handlers: [] }), { retention: 300 })).stop();
    await outlast(1200);
    const [source, service] = [await run(sender), await run(noter())];
    await source.send(['a']);
    await until(() => service.notes().length === 1 && service.rows('runtime_inbox') === 0, 'the inbox to forget');
  }),
);

test(
  'running for longer than the retention stops the stores growing, in small steps and with no repeat or gap',
  rigged(async ({ run }) => {
    const [source, service] = await Promise.all([run(sender, { retention }), run(noter(), { retention })]);
    const steps: number[] = [];
    for (const table of [source.store.outbox, service.store.inbox]) {
      const prune = table.prune.bind(table);
      table.prune = (...args) => steps[steps.push(prune(...args)) - 1];
    }
    const sent = names(1200, 'burst');
    await source.send(sent);
    const rows = () => [source.rows('runtime_outbox'), ...['runtime_inbox', 'runtime_outbox'].map(service.rows)];
    await until(() => service.notes().length === sent.length, 'the burst');
    await until(async () => {
      sent.push(`trickle${sent.length}`);
      await source.send(sent.slice(-1));
      return Math.max(...rows()) < 100;
    }, 'the burst to be pruned while more is sent');
    await service.notesOnce(sent);
    assert.ok(Math.max(...steps) <= 500, `a step of ${Math.max(...steps)} rows`);
  }),
);

test(
  'an outside CloudEvent is known for good, and a new one is handled however old its time',
  rigged(async ({ run, publish }) => {
    const service = await run(noter(), { retention: 300 });
    const event = (name) => ({ specversion: '1.0', id: name, source: '/shop', time: new Date(0), data: { name } });
    await publish(event('a'));
    await publish({ name: 'bare' });
    await until(() => service.notes().length === 2 && service.rows('runtime_inbox') < 2, 'the inbox to forget');
    await publish(event('a'));
    await publish(event('b'));
    await service.notesOnce(['a', 'bare', 'b']);
  }),
);

test(
  "a copy of a service's event that the inbox has forgotten becomes a dead letter, and not a second effect",
  rigged(async ({ run, publish }) => {
    const [source, service] = [await run(sender, { retention: 300 }), await run(noter())];
    await source.send(['a']);
    const [{ body }] = source.store.outbox.about('a', 1);
    await until(() => service.notes().length === 1 && service.rows('runtime_inbox') === 0, 'the inbox to forget');
    await publish(JSON.parse(body));
    await until(() => service.deadLetters().some(({ reason }) => /older than the inbox/.test(reason)), 'the letter');
    assert.equal(service.notes(), ['a']);
  }),
);

test(
  'a process that wakes from a long freeze counts it as an outage before any timer fires',
  rigged(async ({ run, publish }) => {
    const clock = skippingClock();
    const Wait = defineTimer('wait');
    let listenedFor: number | undefined;
    const handlers = [
      on(Sent, { sets: [Wait] }, ({ name }, { setTimer, now }) => {
        setTimer(Wait, name, now + 1000);
        clock.skip(DAY);
      }),
      onTimer(Wait, {}, (_, { now, listeningSince }) => {
        listenedFor = now - listeningSince;
      }),
    ];
    await run(defineService({ name: 'waiter', handlers }), { clock, checkpointEvery: 2000 });
    await publish({ name: 'a' });
    await until(() => listenedFor !== undefined, 'the timer');
    assert.ok(listenedFor < DAY, 'the freeze was counted as listening');
  }),
);

test(
  'a service with a full disk says so, spends no attempts, and finishes once there is room',
  rigged(async ({ run }) => {
    const service = await run(noter(), { maxDeliver: 1 });
    const { connection } = service.store.db;
    connection.pragma('max_page_count = 1');
    const all = names(300);
    await (await run(sender)).send(all);
    await until(() => /disk is full/.test(service.host.trouble), 'the disk to fill');
    connection.pragma('max_page_count = 1000000');
    await service.notesOnce(all);
  }),
);

test.run();
