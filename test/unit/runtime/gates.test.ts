import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { checkFlow } from '../../../internal/platform/inspect/check.ts';
import { describe } from '../../../internal/runtime/api/description.ts';
import { defineEvent, defineService, on, onAsync, z } from '../../../internal/runtime/index.ts';
import { retire } from '../../../internal/runtime/sync/registry.ts';
import { Chance } from '../../../internal/testing/chance.ts';
import { simulate, testService } from '../../../internal/testing/index.ts';
import { World } from '../../../internal/testing/world.ts';
import { REGISTRY, registrySubject } from '../../../streams/topology.ts';
import {
  Approved,
  Cancelled,
  Charged,
  cancel,
  decide,
  gate,
  orders,
  Placed,
  payments,
  place,
  Refused,
  Released,
  Reserved,
  review,
  stock,
  stockWith,
  Vetoed,
} from './gated-shop.ts';

const DAY = 86_400_000;
const [credit, fraud] = [gate('credit'), gate('fraud', onAsync)];

const idsOf = (simulation, event) => simulation.emitted(event).map(({ orderId }) => orderId);
async function order(simulation, ...ids) {
  for (const orderId of ids) await simulation.call(orders, place, { orderId });
  await simulation.settle();
}
/** For a test in which the services do not settle. */
function bareWorld(settings = {}) {
  const world = new World({
    seed: 1,
    faults: false,
    start: 1e12,
    ackWait: 30_000,
    maxDeliver: 8,
    checkpointEvery: 2000,
    ...settings,
  });
  const wait = () => world.clock.run(world.clock.now() + 5000);
  async function deploy(service) {
    const running = world.processes.get(service.name);
    running?.kill();
    running?.start(service);
    const process = running ?? world.run(service);
    await wait();
    return process.host;
  }
  return { world, wait, deploy };
}

async function replayAll(simulation) {
  for (const { service, id } of simulation.deadLetters)
    await simulation.request(`rpc.${service}.runtime.replayLetter`, { id });
  await simulation.settle();
}

test('an event goes ahead once every gate has approved, and one veto stops it', async () => {
  const simulation = await simulate([orders, stock, payments, credit, fraud]);
  await order(simulation, 'a', 'credit-b', 'fraud-c');
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Charged)], [['a'], ['a']]);
  assert.equal(simulation.emitted(Refused), [
    { orderId: 'credit-b', why: 'credit' },
    { orderId: 'fraud-c', why: 'fraud' },
  ]);
  assert.equal(simulation.db(stock).all('SELECT * FROM runtime_held'), []);
});

test('a handler that only keeps records, or is ungated, gets the event at once', async () => {
  const seen = [];
  const listener = (name, options) => defineService({ name, handlers: [on(Placed, options, () => seen.push(name))] });
  const listeners = [
    listener('audit', {}),
    listener('score', { emits: [Charged], ungated: true }),
    listener('mail', { notifies: ['mail'] }),
  ];
  await order(await simulate([orders, review, ...listeners]), 'a');
  assert.equal(seen.sort(), ['audit', 'score']);
});

test('a gate that is down is waited for, past the retention and through restarts', async () => {
  const simulation = await simulate([orders, stock, payments, credit]);
  simulation.stop(credit);
  await order(simulation, 'a', 'credit-b');
  await simulation.restart(stock);
  await simulation.advance(30 * DAY);
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Charged), simulation.deadLetters], [[], [], []]);
  const { held } = await simulation.request('rpc.stock.runtime.status');
  assert.equal(
    held.map(({ gate, count }) => [gate, count]),
    [['credit', 2]],
  );
  await simulation.restart(credit);
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Charged)], [['a'], ['a']]);
});

test('retiring a gate releases what waited, but not what it had vetoed', async () => {
  const simulation = await simulate([orders, stock, payments, credit]);
  simulation.stop(stock);
  await order(simulation, 'credit-a');
  simulation.stop(credit);
  await order(simulation, 'credit-b');
  await simulation.retire(credit);
  await simulation.restart(stock);
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Charged)], [['credit-b'], ['credit-b']]);
  assert.equal(idsOf(simulation, Refused), ['credit-a']);
});

test('a gate that joins, or joins again, leaves earlier events alone, even unread ones', async () => {
  const simulation = await simulate([orders, stock]);
  for (const round of [1, 2]) {
    simulation.stop(stock);
    await order(simulation, `credit-before-${round}`);
    await simulation.restart(credit);
    await order(simulation, `credit-after-${round}`);
    await simulation.restart(stock);
    await simulation.retire(credit);
  }
  assert.equal(idsOf(simulation, Reserved), ['credit-before-1', 'credit-before-2']);
  assert.equal(idsOf(simulation, Vetoed), ['credit-after-1', 'credit-after-2']);
});

test('a listener can become a gate and a listener again', async () => {
  const listener = defineService({ name: 'credit', handlers: [on(Placed, {}, () => {})] });
  const simulation = await simulate([orders, stock, listener]);
  simulation.stop(listener);
  await order(simulation, 'credit-a');
  await simulation.restart(credit);
  await order(simulation, 'credit-b');
  simulation.stop(credit);
  await order(simulation, 'credit-c');
  await simulation.restart(listener);
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Vetoed)], [['credit-a', 'credit-c'], ['credit-b']]);
});

test('a gate may answer later, from any handler, and only once', async () => {
  const simulation = await simulate([orders, stock, review]);
  await order(simulation, 'a', 'b');
  await simulation.call(review, decide, { orderId: 'b' });
  await simulation.settle();
  assert.equal(idsOf(simulation, Reserved), ['b']);
  for (const orderId of ['b', 'unknown']) {
    const error = await simulation.call(review, decide, { orderId }).catch((error) => error);
    assert.is(error.code, 'conflict');
  }
});

test("a writer's later events about a key stay behind its held event, and others go on", async () => {
  const simulation = await simulate([orders, stock, review]);
  await order(simulation, 'a');
  await simulation.call(orders, cancel, { orderId: 'a' });
  await simulation.call(orders, cancel, { orderId: 'b' });
  await simulation.settle();
  await simulation.call(review, decide, { orderId: 'a' });
  await simulation.settle();
  const ofStock = simulation.events.filter(({ source }) => source.endsWith('stock'));
  assert.equal(
    ofStock.map(({ type, subject }) => `${type} ${subject}`),
    ['order.released b', 'order.reserved a', 'order.released a'],
  );
});

test('an event that its gate never answers becomes a dead letter, and a replay does not bypass the gate', async () => {
  const simulation = await simulate([orders, stock, review]);
  await order(simulation, 'a');
  await simulation.advance(12 * DAY);
  assert.match(simulation.deadLetters[0].reason, /review read this event, and did not approve or veto it/);
  await replayAll(simulation);
  assert.match(simulation.deadLetters[0].reason, /has not been approved by review/);
  await simulation.call(review, decide, { orderId: 'a' });
  await simulation.settle();
  await replayAll(simulation);
  assert.equal([idsOf(simulation, Reserved), simulation.deadLetters], [['a'], []]);
});

test('a dead letter keeps its approval, which is pruned once the letter is gone', async () => {
  let isBroken = true;
  const flaky = stockWith(() => assert.not(isBroken));
  const simulation = await simulate([orders, flaky, credit]);
  await order(simulation, 'a');
  assert.is(simulation.deadLetters[0].attempts, 8);
  await simulation.advance(12 * DAY);
  assert.equal(simulation.db(credit).all('SELECT * FROM runtime_gate_requests'), []);
  isBroken = false;
  await replayAll(simulation);
  assert.equal(idsOf(simulation, Reserved), ['a']);
  await simulation.advance(12 * DAY);
  assert.equal(simulation.db(flaky).all('SELECT * FROM runtime_gate_answers'), []);
});

test("only a gate's own answer counts", async () => {
  const simulation = await simulate([orders, stock, review]);
  await order(simulation, 'a');
  simulation.publish(Approved, { orderId: 'a' }, { answers: `order.placed ${simulation.events[0].id}` });
  await simulation.settle();
  assert.equal(idsOf(simulation, Reserved), []);
});

test('a gate and a service whose declaration of the event has no gate never run together', async () => {
  const { gate: _, ...plain } = Placed;
  const older = defineService({
    name: 'stock',
    handlers: [on(plain, { emits: [Reserved] }, (data, { emit }) => emit(Reserved, data))],
  });
  const { deploy } = bareWorld();
  await deploy(older);
  assert.match((await deploy(credit)).trouble, /stock would act on order.placed without waiting/);
  await deploy(stock);
  assert.match((await deploy(older)).trouble, /it would act on order.placed without waiting for credit/);
  const findings = checkFlow([orders, older, credit].map(describe));
  assert.ok(findings.some(({ rule, service }) => rule === 'gate-ignored' && service === 'stock'));
});

test('a veto that is unsent when its service stops being a gate still counts', async () => {
  const { world, deploy, wait } = bareWorld();
  for (const service of [stock, review]) await deploy(service);
  world.publish({ subject: Placed.type, body: '{"orderId":"review-a"}' });
  await wait();
  world.cutOff(world.clients.get('review'), 60_000);
  await Promise.all([world.processes.get('review').host.call(decide, { orderId: 'review-a' }), wait()]);
  await deploy(defineService({ name: 'review', handlers: [] }));
  assert.equal(
    world.record.events.map(({ type }) => type),
    [Vetoed.type, Refused.type],
  );
});

test('a new service waits for a stopped gate of which the broker has kept only the claim', async () => {
  const { world, deploy, wait } = bareWorld();
  const placed = (orderId) => world.publish({ subject: Placed.type, body: JSON.stringify({ orderId }) });
  await deploy(orders);
  placed('earlier');
  await wait();
  await deploy(credit);
  for (const process of world.processes.values()) process.kill();
  placed('credit-a');
  await Promise.all([world.connect('the test').purge(REGISTRY, { subject: registrySubject.membership }), wait()]);
  await deploy(stock);
  const outcomes = () => world.record.events.filter(({ source }) => source.endsWith('stock'));
  assert.equal(outcomes(), []);
  await deploy(credit);
  assert.equal(
    outcomes()
      .map(({ type, subject }) => `${type} ${subject}`)
      .sort(),
    ['order.refused credit-a', 'order.reserved earlier'],
  );
});

const formerCredit = defineService({ name: 'credit', handlers: [on(Placed, {}, () => {})] });

for (const { when, earlier, lost, later } of [
  { when: 'its claim is lost too', earlier: [], lost: [registrySubject.claim('credit')], later: [stock] },
  { when: 'it remembers the gate as a listener', earlier: [formerCredit, stock], lost: [], later: [stock] },
  { when: 'another remembers it as a listener', earlier: [formerCredit, orders], lost: [], later: [stock, orders] },
]) {
  test(`a service waits for a stopped gate after the loss of the membership, when ${when}`, async () => {
    const { world, deploy, wait } = bareWorld();
    for (const service of earlier) await deploy(service);
    for (const process of world.processes.values()) process.kill();
    await deploy(credit);
    world.processes.get('credit').kill();
    world.publish({ subject: Placed.type, body: '{"orderId":"credit-a"}' });
    const bus = world.connect('the test');
    const purges = [registrySubject.membership, ...lost].map((subject) => bus.purge(REGISTRY, { subject }));
    await Promise.all([...purges, wait()]);
    for (const service of [...later, credit]) await deploy(service);
    assert.equal(
      world.record.events.map(({ type }) => type),
      [Vetoed.type, Refused.type],
    );
  });
}

for (const order of [
  [credit, stock, orders],
  [stock, orders, credit],
]) {
  test(`a gate that has never run still applies after the loss of the membership, if ${order[0].name} starts first`, async () => {
    const { world, deploy, wait } = bareWorld({ expectedGates: [{ gate: 'credit', type: Placed.type }] });
    await deploy(orders);
    world.processes.get('orders').kill();
    world.publish({ subject: Placed.type, body: '{"orderId":"credit-a"}' });
    await Promise.all([world.connect('the test').purge(REGISTRY, { subject: registrySubject.membership }), wait()]);
    for (const service of order) await deploy(service);
    await wait();
    assert.equal(
      world.record.events.map(({ type }) => type),
      [Vetoed.type, Refused.type],
    );
  });
}

test('a service names the gate whose entry is lost, and goes ahead once that is retired', async () => {
  const { world, deploy, wait } = bareWorld();
  await deploy(credit);
  world.processes.get('credit').kill();
  const bus = world.connect('the test');
  await Promise.all([bus.purge(REGISTRY, { subject: registrySubject.membership }), wait()]);
  const host = await deploy(stock);
  assert.match(host.trouble, /Start credit, or retire it/);
  await Promise.all([retire(bus, describe(credit), world.clock.now()), wait()]);
  assert.is(host.trouble, undefined);
});

test('a dead letter from before the verdict still gets it, however late it is replayed', async () => {
  const strict = defineService({
    name: 'stock',
    handlers: [on({ ...Placed, data: z.never() }, { emits: [Reserved] }, () => {})],
  });
  const simulation = await simulate([orders, strict, credit]);
  await order(simulation, 'a', 'credit-b');
  await simulation.advance(12 * DAY);
  await simulation.restart(stock);
  await simulation.retire(credit);
  await replayAll(simulation);
  assert.equal([idsOf(simulation, Reserved), idsOf(simulation, Refused)], [['a'], ['credit-b']]);
});

test('a corrected copy of an outside event does not inherit its approval', async () => {
  const picky = { ...Placed, data: Placed.data.extend({ orderId: z.string().min(2) }) };
  const reader = defineService({
    name: 'stock',
    handlers: [on(picky, { emits: [Reserved] }, (data, { emit }) => emit(Reserved, data))],
  });
  const simulation = await simulate([reader, credit]);
  for (const orderId of ['a', 'credit-a']) {
    simulation.publish(Placed, { orderId }, { id: 'one' });
    await simulation.settle();
  }
  assert.equal([idsOf(simulation, Reserved), simulation.deadLetters.length], [[], 1]);
});

test('a cancel does not overtake a held order in asynchronous handlers either', async () => {
  const refund = onAsync(Cancelled, { emits: [Released] }, async (data, { emit }) => emit(Released, data));
  const simulation = await simulate([orders, { ...payments, handlers: [...payments.handlers, refund] }, review]);
  await order(simulation, 'a');
  await simulation.call(orders, cancel, { orderId: 'a' });
  await simulation.settle();
  await simulation.call(review, decide, { orderId: 'a' });
  await simulation.settle();
  assert.equal(
    simulation.events.slice(-2).map(({ type }) => type),
    [Charged.type, Released.type],
  );
});

test('an outside event expires too, and a later answer goes to the event that still waits', async () => {
  const simulation = await simulate([orders, stock, review]);
  await order(simulation, 'a');
  simulation.publish(Placed, { orderId: 'b' });
  await simulation.advance(12 * DAY);
  assert.equal(simulation.deadLetters.map(({ key }) => key).sort(), ['a', 'b']);
  simulation.publish(Placed, { orderId: 'a' });
  await simulation.settle();
  await simulation.call(review, decide, { orderId: 'a' });
  await simulation.settle();
  assert.equal(idsOf(simulation, Reserved), ['a']);
});

test("a callback's answer stands when the call then gives up, but one run may not answer twice", async () => {
  const emits = [Approved, Vetoed];
  const onGiveUp = (data, { emit }) => emit(Vetoed, { ...data, why: '' });
  const call = onAsync(Placed, { emits, retry: { attempts: 2 }, onGiveUp }, async (data, { emit }) => {
    if (data.orderId !== 'twice') throw new Error('no answer');
    emit(Approved, data);
    onGiveUp(data, { emit });
  });
  const simulation = await simulate([orders, stock, { ...review, handlers: [call, decide] }]);
  await simulation.call(orders, place, { orderId: 'a' });
  await simulation.advance(500);
  await simulation.call(review, decide, { orderId: 'a' });
  await order(simulation, 'twice');
  assert.equal([idsOf(simulation, Reserved), simulation.deadLetters.map(({ key }) => key)], [['a'], ['twice']]);
});

test('a rebuild refuses to decide otherwise than the order of release did', async () => {
  const take = on(Placed, { emits: [Reserved] }, (data, { db, emit }) => {
    if (db.run('INSERT OR IGNORE INTO last_item VALUES (1, ?)', data.orderId).changes > 0) emit(Reserved, data);
  });
  const scarce = defineService({
    name: 'stock',
    migrations: ['CREATE TABLE last_item (one PRIMARY KEY, owner)'],
    handlers: [take],
  });
  const simulation = await simulate([orders, scarce, review]);
  await order(simulation, 'a', 'b');
  for (const orderId of ['b', 'a']) await simulation.call(review, decide, { orderId }).then(() => simulation.settle());
  assert.match(await simulation.rebuild(scarce).catch(String), /in which order its gates released them/);
  assert.equal(simulation.db(scarce).all('SELECT owner FROM last_item'), [{ owner: 'b' }]);
});

test('a deploy that would strand held events is refused, and going back loses nothing', async () => {
  const Renamed = { ...Placed, type: 'order.made' };
  const renamed = ({ handlers, ...service }, more = {}) => ({
    ...service,
    ...more,
    handlers: handlers.map((handler) => (handler.event === Placed ? { ...handler, event: Renamed } : handler)),
  });
  const simulation = await simulate([orders, payments, review]);
  await order(simulation, 'a', 'review-b');
  assert.match(await simulation.restart(renamed(payments)).catch(String), /holds order.placed events/);
  assert.match(await simulation.restart(renamed(review, { gates: [Renamed] })).catch(String), /a gate of both/);
  simulation.stop(payments);
  await simulation.restart(review);
  await simulation.restart(payments);
  for (const orderId of ['a', 'review-b']) await simulation.call(review, decide, { orderId });
  await simulation.settle();
  assert.equal([idsOf(simulation, Charged), simulation.deadLetters], [['a'], []]);
  assert.is(simulation.events.find(({ type }) => type === Approved.type).causationid, simulation.events[0].id);
});

test('a gate can be tested alone', async () => {
  const service = await testService(credit);
  await service.when(Placed, { orderId: 'credit-a' });
  service.thenEmitted([Vetoed, { why: 'credit' }]);
});

test('mistakes about gates are named when they are declared', () => {
  const approve = on(Placed, { emits: [Approved] }, () => {});
  for (const [fields, message] of [
    [{ gates: [Cancelled], handlers: [] }, /cannot be a gate of order.cancelled/],
    [{ gates: [Placed], handlers: [] }, /needs a handler for that event/],
    [{ gates: [Placed], handlers: [on(Placed, {}, () => {})] }, /never emits order.approved/],
    [{ gates: [Placed], handlers: [{ ...approve, startFrom: 'history' }] }, /leave startFrom out/],
    [{ handlers: [approve] }, /must name that event in its "gates"/],
    [{ handlers: [on(Cancelled, { onVeto() {} }, () => {})] }, /onVeto would never run/],
  ]) {
    assert.throws(() => defineService({ name: 'credit', ...fields }), message);
  }
  const keyless = { type: 'a.b', summary: '', data: z.object({}), gate: Placed.gate };
  assert.throws(() => defineEvent(keyless), /each need a key/);
});

test('while gates join and leave through crashes and losses, nothing slips past one and nothing is stuck', async () => {
  const [first, count] = (process.env.GATE_SEEDS ?? '1 30').split(' ').map(Number);
  for (let seed = first; seed < first + count; seed++) {
    const chance = new Chance(seed);
    const simulation = await simulate([orders, stock, payments], { seed, faults: true });
    const insist = (call, orderId) =>
      simulation
        .call(orders, call, { orderId })
        .catch(() => simulation.advance(1000).then(() => insist(call, orderId)));
    const [joined, required] = [new Set(), new Map()];
    for (let step = 0; step < 14; step++) {
      const one = chance.pick([credit, fraud]);
      if (chance.happens(0.6)) {
        const orderId = `${step} ${chance.pick(['', '', 'credit', 'fraud'])}`;
        await insist(place, orderId);
        required.set(orderId, new Set(joined));
        if (chance.happens(0.3)) await insist(cancel, orderId);
      } else if (!joined.has(one)) {
        await simulation.restart(one);
        joined.add(one);
      } else if (chance.happens(0.5)) {
        simulation.stop(one);
      } else {
        // Until then nothing may have gone ahead without it.
        for (const [orderId, gates] of required) if (!idsOf(simulation, Reserved).includes(orderId)) gates.delete(one);
        for (const gates of required.values()) if (gates.delete(one)) gates.add({ name: one.name, reservedOnly: true });
        await simulation.retire(one);
        joined.delete(one);
      }
    }
    for (const one of joined) await simulation.restart(one);
    await simulation.settle();

    for (const [orderId, gates] of required) {
      const events = simulation.events.filter(({ subject }) => subject === orderId);
      const at = ({ type }, name = '') =>
        events.findIndex((event) => event.type === type && event.source.endsWith(name));
      const count = ({ type }) => events.filter((event) => event.type === type).length;
      const context = `seed ${seed}, order "${orderId}"\n${simulation.trace(orderId)}`;
      assert.is(count(Reserved) + count(Refused), 1, context);
      for (const { name, reservedOnly } of gates) {
        for (const step of reservedOnly ? [Reserved] : [Reserved, Charged]) {
          assert.ok(at(step) < 0 || (at(Approved, name) >= 0 && at(Approved, name) < at(step)), context);
        }
      }
      if (count(Vetoed) === 0) assert.equal([count(Reserved), count(Charged)], [1, 1], context);
      if (count(Cancelled) > 0) assert.ok(at(Released) > Math.max(at(Reserved), at(Refused)), context);
    }
    assert.equal(simulation.deadLetters, [], `seed ${seed}`);
  }
});

test.run();
