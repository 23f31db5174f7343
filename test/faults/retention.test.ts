// Time passing, and space running out.
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { defineService, defineTimer, on, onTimer } from '../../internal/runtime/index.ts';
import { deleteStore } from '../chaos/damage.ts';
import { until } from '../support/wait.ts';
import { noter, Sent, sender } from './fixtures/toy.ts';
import { names, rigged, skippingClock } from './rig.ts';

const retention = 1500;
const DAY = 86_400_000;

test(
  'a service that was away for longer than the retention reports the gap once, and carries on',
  rigged(async ({ run, publish, held }) => {
    await (await run(noter(), { retention })).stop();
    for (const name of names(3, 'missed')) await publish({ name });
    await until(async () => (await held()) === 0, 'the events to expire');
    const returned = await run(noter(), { retention });
    await publish({ name: 'new' });
    await until(() => returned.notes().length > 0, 'the new event');
    assert.is(returned.deadLetters().length, 1);
    assert.match(returned.deadLetters()[0].reason, /away for longer than the retention of TOY.* 3 events/);
    assert.match(returned.logged.join(), /gap/);
    await returned.stop();
    assert.is((await run(noter(), { retention })).deadLetters().length, 1);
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
  'a repeat of an event that the inbox has forgotten becomes a dead letter, and not a second effect',
  rigged(async ({ run, publish }) => {
    const service = await run(noter(), { retention: 300 });
    const event = { specversion: '1.0', id: 'e-1', time: new Date().toISOString(), data: { name: 'a' } };
    await publish(event);
    await until(() => service.notes().length === 1 && service.rows('runtime_inbox') === 0, 'the inbox to forget');
    await publish(event);
    await until(() => service.deadLetters().some(({ reason }) => /older than the inbox/.test(reason)), 'the letter');
    assert.equal(service.notes(), ['a']);
  }),
);

test(
  'events that have expired are not published again when the broker loses its store',
  rigged(async ({ run, restartBroker, held }) => {
    const clock = skippingClock();
    clock.skip(-8 * DAY);
    const source = await run(sender, { clock });
    await source.send(['expired']);
    await source.recorded();
    await source.stop();
    await restartBroker(deleteStore);
    const returned = await run(sender);
    await returned.send(['new']);
    await returned.recorded();
    assert.is(await held(), 1);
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
