// Every test here runs twice: on a real nats-server, and on the simulated one.
import assert from 'node:assert/strict';
import { suite } from 'uvu';
import { NoResponders } from '../../../internal/runtime/api/errors.ts';
import type { ConsumedMessage } from '../../../internal/runtime/bus/bus.ts';
import { consumerFilter, consumerOf, eventStream } from '../../../streams/topology.ts';
import { until } from '../../support/wait.ts';
import { type Rig, realRig, simulatedRig } from './rigs.ts';

const UNAVAILABLE = { name: 'Unavailable' };
const text = (bytes: Uint8Array) => Buffer.from(bytes).toString();

for (const [name, makeRig] of Object.entries({ 'a real broker': realRig, 'the simulated broker': simulatedRig })) {
  const test = suite(name);
  let rig: Rig;
  let streams = 0;
  test.before(async () => {
    rig = await makeRig();
  });
  test.after(() => rig.close());

  /** A new stream, in which a message's body starts with the last word of its subject. */
  async function newStream(settings = {}) {
    const stream = `S${++streams}`;
    const on = (word: string) => `${stream.toLowerCase()}.${word}`;
    await rig.bus.createStream({ ...eventStream(stream, {}), ...settings });
    const put = (...bodies: string[]) =>
      rig.bus.publish(bodies.map((body) => ({ subject: on(body[0]!), id: body, body })));

    async function consume(policy = {}, start = 1, words = ['a']) {
      const consumer = consumerOf(consumerFilter('reader', words.map(on)), {
        ackWait: 60_000,
        maxDeliver: 5,
        ...policy,
      });
      await rig.bus.createConsumer(consumer, start);
      return { consumer, state: async () => (await rig.bus.consumer(stream, consumer.name))!, ...pullFrom(consumer) };
    }
    return { stream, on, put, consume };
  }

  /** Without the broker's time, which must be the present. */
  async function stateOf(stream: string) {
    const before = Date.now();
    const { time = before, ...state } = (await rig.bus.stream(stream))!;
    assert.ok(Math.abs(time - before) < 60_000, `the broker's time is ${time}`);
    return state;
  }

  function pullFrom(consumer) {
    const seen = { deliveries: [] as ConsumedMessage[], ends: 0, troubles: [] as string[] };
    const pull = rig.bus.pull(consumer, {
      onDelivery: (delivery) => seen.deliveries.push(delivery),
      onEnd: () => seen.ends++,
      onTrouble: (reason) => seen.troubles.push(reason),
    });
    pulls.push(pull);
    const nth = (n: number) => until(() => seen.deliveries[n - 1], `delivery ${n}`);
    return { pull, seen, nth };
  }
  const pulls: { close(): void }[] = [];
  test.after.each(() => {
    for (const pull of pulls.splice(0)) pull.close();
  });

  async function restart(meanwhile = () => {}) {
    await rig.stop();
    await until(() => !rig.bus.connected && !rig.other.connected, 'the disconnect');
    await meanwhile();
    await rig.start();
    await until(() => rig.bus.connected && rig.other.connected, 'the reconnect');
  }

  test('what is missing reads as undefined, and cannot be published to', async () => {
    const { bus } = rig;
    const answers = [
      bus.stream('NONE'),
      bus.read('NONE', 1),
      bus.readLast('NONE', 'none.a'),
      bus.consumer('NONE', 'c'),
    ];
    assert.deepEqual(await Promise.all(answers), [undefined, undefined, undefined, undefined]);
    await bus.deleteConsumer('NONE', 'c');
    await bus.purge('NONE', { subject: 'none.a' });
    await assert.rejects(bus.publish([{ subject: 'none.a', body: '' }]), UNAVAILABLE);
  });

  test('a stream has no age limit, and creating it again changes nothing', async () => {
    const { stream, put } = await newStream();
    assert.deepEqual(await stateOf(stream), { firstSeq: 0, lastSeq: 0, maxAge: 0, missing: 0, room: Infinity });
    await put('a1');
    await rig.bus.createStream(eventStream(stream, { maxBytes: 2 ** 20 }));
    assert.deepEqual(await stateOf(stream), { firstSeq: 1, lastSeq: 1, maxAge: 0, missing: 0, room: Infinity });
  });

  test('messages are stored in order, and read by place or by subject', async () => {
    const { stream, on, put } = await newStream();
    assert.equal(await put('a1', 'b1', 'a2', 'b2'), 4);
    const { bus } = rig;
    const found = await Promise.all([
      bus.read(stream, 2),
      bus.read(stream, 2, on('a')),
      bus.read(stream, 1, on('*')),
      bus.readLast(stream, on('a')),
      bus.read(stream, 4, on('a')),
      bus.read(stream, 5),
    ]);
    assert.deepEqual(
      found.map((stored) => stored && `${stored.seq} ${stored.body}`),
      ['2 b1', '3 a2', '1 a1', '3 a2', undefined, undefined],
    );
  });

  test('bytes are read back as they were appended, and what is not there reads as undefined', async () => {
    const { bus } = rig;
    const { stream, on } = await newStream({ directReads: true });
    const entries = [
      Buffer.from(Array.from({ length: 256 }, (_, i) => i)),
      Buffer.from('\r\n'),
      Buffer.alloc(200_000, 0xfe),
    ];
    for (const [i, entry] of entries.entries())
      assert.ok(await bus.append(on('a'), entry, { inStream: i, onSubject: i }));
    for (const [i, entry] of entries.entries()) assert.ok(entry.equals((await rig.other.readBytes(stream, i + 1))!));
    await bus.purge(stream, { through: 1 });
    assert.deepEqual([await bus.readBytes(stream, 1), await bus.readBytes(stream, 4)], [undefined, undefined]);
  });

  test('an append is stored only if both the stream and its subject end where it expects', async () => {
    const { stream, on } = await newStream({ directReads: true });
    const append = (word: string, inStream: number, onSubject: number, bus = rig.bus) =>
      bus.append(on(word), Buffer.from(word), { inStream, onSubject });
    assert.equal(await append('a', 0, 0), true);
    for (const [word, inStream, onSubject] of [
      ['a', 0, 0],
      ['b', 0, 0],
      ['a', 2, 1],
      ['a', 1, 0],
      ['b', 1, 1],
    ] as const) {
      assert.equal(await append(word, inStream, onSubject), false, `${word} ${inStream} ${onSubject}`);
    }
    const rivals = await Promise.all([append('a', 1, 1), append('b', 1, 0, rig.other)]);
    assert.deepEqual(rivals.toSorted(), [false, true]);
    assert.equal(text((await rig.bus.readBytes(stream, 2))!), rivals[0] ? 'a' : 'b');
    assert.equal((await rig.bus.stream(stream))?.lastSeq, 2);
    await assert.rejects(rig.bus.append('none.a', Buffer.from('a'), { inStream: 0, onSubject: 0 }), UNAVAILABLE);
  });

  test('a repeated id is dropped, on any subject and even after a purge', async () => {
    const { stream, on, put } = await newStream();
    await put('a1', 'a2');
    assert.equal(await rig.bus.publish([{ subject: on('b'), id: 'a1', body: 'other' }]), 1);
    await rig.bus.purge(stream, { subject: on('a') });
    assert.equal(await put('a2'), 2);
    assert.equal(await rig.bus.read(stream, 2), undefined);
    const { firstSeq, lastSeq } = (await rig.bus.stream(stream))!;
    assert.deepEqual([firstSeq, lastSeq], [3, 2]);
  });

  test('messages that are missing from the middle show as holes', async () => {
    const { stream, on, put } = await newStream();
    await put('a1', 'a2', 'b1', 'a3', 'b2', 'b3', 'a4');
    await rig.bus.purge(stream, { subject: on('b') });
    assert.equal((await rig.bus.stream(stream))?.missing, 3);
    assert.deepEqual(await rig.bus.holes(stream), [
      [3, 3],
      [5, 6],
    ]);
  });

  test('a purge through a place leaves the messages after it', async () => {
    const { stream, put } = await newStream();
    await put('a1', 'b1', 'a2');
    await rig.bus.purge(stream, { through: 2 });
    assert.deepEqual(await stateOf(stream), { firstSeq: 3, lastSeq: 3, maxAge: 0, missing: 0, room: Infinity });
  });

  test('a subscriber hears what is published to a stream', async () => {
    const { on, put } = await newStream();
    const heard: string[] = [];
    const stop = rig.bus.subscribe(on('a'), ({ bytes }) => heard.push(text(bytes)));
    await put('a1');
    await until(() => heard[0] === 'a1', 'the message');
    stop();
  });

  test('a stream of latest values replaces them, and publishAfter only the one that it names', async () => {
    const { stream, on, put } = await newStream({ latestOnly: true });
    assert.equal(await rig.bus.publishAfter(0, on('a'), 'zeroth'), true);
    assert.equal(await rig.bus.publishAfter(1, on('a'), 'first'), true);
    for (const stale of [0, 1]) assert.equal(await rig.bus.publishAfter(stale, on('a'), 'second'), false);
    assert.equal((await rig.bus.readLast(stream, on('a')))?.body, 'first');
    await put('a2');
    assert.equal((await rig.bus.read(stream, 1, on('a')))?.body, 'a2');
  });

  test('a pull gets as many of its subject as it asks for, numbered and stamped', async () => {
    const { stream, on, put, consume } = await newStream();
    await put('a1', 'b1', 'a2', 'a3');
    const { pull, seen, state } = await consume();
    pull.request(2);
    await until(() => seen.ends === 1, 'the end of the pull');
    assert.deepEqual(
      seen.deliveries.map((d) => [
        d.subject,
        text(d.bytes),
        d.header('nats-msg-id'),
        d.seq,
        d.number,
        d.count,
        d.pending,
      ]),
      [
        [on('a'), 'a1', 'a1', 1, 1, 1, 2],
        [on('a'), 'a2', 'a2', 3, 2, 1, 1],
      ],
    );
    assert.equal(seen.deliveries[1]?.stamp, (await rig.bus.read(stream, 3))?.stamp);
    seen.deliveries[1]?.ack();
    await until(async () => (await state()).unacked === 1, 'the ack');
    const rest = { deliveredSeq: 3, deliveries: 2, pending: 1, unacked: 1, redelivered: 0 };
    assert.deepEqual(await state(), { ...rest, subjects: [on('a')], ackWait: 60_000, maxDeliver: 5 });
  });

  test('a consumer starts at a place, and a waiting pull gets what comes later', async () => {
    const byPlace = await newStream();
    await byPlace.put('a1', 'a2');
    const fromEnd = await byPlace.consume({}, 3);
    assert.equal((await fromEnd.state()).deliveredSeq, 2);
    fromEnd.pull.request(5);
    await byPlace.put('a3');
    assert.equal((await fromEnd.nth(1)).seq, 3);
  });

  test("a consumer of several subjects delivers them in the stream's order", async () => {
    const { put, consume } = await newStream();
    await put('b1', 'a1', 'c1', 'b2');
    const { pull, nth, seen } = await consume({}, 1, ['a', 'b']);
    pull.request(5);
    await nth(3);
    assert.deepEqual(
      seen.deliveries.map(({ seq }) => seq),
      [1, 2, 4],
    );
  });

  test('an unanswered message comes again after the ack-wait, until its deliveries run out', async () => {
    const { put, consume } = await newStream();
    await put('a1');
    const { pull, seen, state } = await consume({ ackWait: 50, maxDeliver: 3 });
    pull.request(10);
    await until(() => seen.troubles.length > 0, 'the advisory');
    assert.deepEqual(
      seen.deliveries.map(({ seq, number, count }) => [seq, number, count]),
      [
        [1, 1, 1],
        [1, 2, 2],
        [1, 3, 3],
      ],
    );
    assert.match(seen.troubles[0]!, /ran out of deliveries/);
    assert.equal((await state()).pending, 0);
  });

  test('a nak brings a message back after its delay, and others overtake it', async () => {
    const { put, consume } = await newStream();
    await put('a1', 'a2');
    const { pull, nth, state } = await consume();
    pull.request(10);
    (await nth(1)).nak(30_000);
    (await nth(2)).nak(20);
    const again = await nth(3);
    assert.deepEqual([again.seq, again.count], [2, 2]);
    await put('a3');
    assert.equal((await nth(4)).seq, 3);
    const { unacked, redelivered } = await state();
    assert.deepEqual({ unacked, redelivered }, { unacked: 3, redelivered: 1 });
  });

  test('"working" restarts the ack-wait', async () => {
    const { put, consume } = await newStream();
    await put('a1', 'a2');
    const { pull, nth } = await consume();
    pull.request(2);
    const [first, second] = [await nth(1), await nth(2)];
    first.nak(300);
    first.working();
    second.nak(600);
    pull.request(2);
    assert.equal((await nth(3)).seq, 2);
  });

  test('a waiting pull hears that its consumer is deleted', async () => {
    const { stream, put, consume } = await newStream();
    const { pull, seen, nth, consumer, state } = await consume();
    pull.request(5);
    await put('a1');
    await nth(1);
    await rig.bus.deleteConsumer(stream, consumer.name);
    await until(() => seen.troubles.length > 0, 'the trouble');
    assert.equal(await state(), undefined);
  });

  test('plain messages reach every subscriber, and one of the servers', async () => {
    const heard: string[] = [];
    const hear = (who: string) => (message) => heard.push(`${who} ${message.subject} ${text(message.bytes)}`);
    const { bus, other } = rig;
    const stops = [other.subscribe('plain.*', hear('sub')), other.subscribe('plain.>', hear('sub'))];
    stops.push(other.serve('plain.a', hear('server')), other.serve('plain.a', hear('server')));
    const stopEnd = other.serve('calls.end', ({ respond }) => respond('done'));
    await other.stream('NONE');
    bus.notify('plain.a', 'x');
    assert.equal(text((await bus.request('calls.end', '', 10_000)).bytes), 'done');
    assert.deepEqual(heard.sort(), ['server plain.a x', 'sub plain.a x', 'sub plain.a x']);
    for (const stop of [...stops, stopEnd]) stop();
    await other.stream('NONE');
    await assert.rejects(bus.request('plain.a', '', 10_000), { ...UNAVAILABLE, message: /is not there/ });
    await assert.rejects(bus.request('plain.a', '', 10_000), NoResponders);
  });

  test('a request that nobody answers times out', async () => {
    rig.bus.serve('calls.mute', () => {});
    await assert.rejects(rig.bus.request('calls.mute', '', 30), { ...UNAVAILABLE, message: /did not answer/ });
  });

  test('an outage is announced and fails all calls, and subscriptions outlive it', async () => {
    const { bus, other } = rig;
    const changes: boolean[] = [];
    const unlisten = bus.onChange(() => changes.push(bus.connected));
    other.serve('calls.after', ({ respond }) => respond('here'));
    bus.serve('calls.never', () => {});
    const abandoned = assert.rejects(bus.request('calls.never', '', 60_000), UNAVAILABLE);
    await restart(async () => {
      await abandoned;
      await assert.rejects(bus.stream('NONE'), UNAVAILABLE);
      await assert.rejects(bus.publish([{ subject: 'none.a', body: '' }]), UNAVAILABLE);
    });
    unlisten();
    assert.deepEqual(changes, [false, true]);
    await other.stream('NONE');
    assert.equal(text((await bus.request('calls.after', '', 10_000)).bytes), 'here');
  });

  test('after a lost tail its places and ids are used again, and a consumer left ahead skips in silence', async () => {
    const { stream, put, consume } = await newStream();
    await put('a1');
    let loseTail;
    await restart(() => {
      loseTail = rig.snapshot(stream);
    });
    await put('a2', 'a3');
    const before = await consume();
    before.pull.request(3);
    const lost = await before.nth(3);
    for (const delivery of before.seen.deliveries) delivery.ack();
    await until(async () => (await before.state()).unacked === 0, 'the acks');

    await restart(loseTail);
    assert.equal((await rig.bus.stream(stream))?.lastSeq, 1);
    // Newer servers take the consumer back to the end of the stream, and the simulation does either.
    const { deliveredSeq } = await before.state();
    assert.ok(deliveredSeq === 3 || deliveredSeq === 1, `the consumer is at ${deliveredSeq}`);
    assert.equal(await put('a3', 'a4', 'a5'), 4);
    assert.notEqual((await rig.bus.read(stream, 3))?.stamp, lost.stamp);
    const after = pullFrom(before.consumer);
    after.pull.request(5);
    assert.equal((await after.nth(1)).seq, deliveredSeq + 1);
    assert.deepEqual(after.seen.troubles, []);
  });

  test.run();
}
