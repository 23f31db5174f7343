import { test } from 'uvu';
import * as assert from 'uvu/assert';
import {
  defineEvent,
  defineService,
  defineTimer,
  onAsync,
  onTimer,
  Rejection,
  Unavailable,
  z,
} from '../../../internal/runtime/index.ts';
import { simulate, testService } from '../../../internal/testing/index.ts';

const order = z.object({ orderId: z.string() });
const Due = defineEvent({ type: 'pay.due', summary: '', key: 'orderId', data: order });
const Paid = defineEvent({ type: 'pay.paid', summary: '', key: 'orderId', data: order });
const Failed = defineEvent({
  type: 'pay.failed',
  summary: '',
  key: 'orderId',
  data: order.extend({ why: z.string() }),
});

const compensate = ({ orderId }, { db, emit }, error) => {
  db.run('INSERT INTO given_up VALUES (?)', orderId);
  emit(Failed, { orderId, why: error.message });
};
const payments = (options, call, ...more) =>
  defineService({
    name: 'payments',
    migrations: ['CREATE TABLE given_up (id TEXT PRIMARY KEY)'],
    handlers: [onAsync(Due, { emits: [Paid, Failed], ...options }, call), ...more],
  });
const refuse = async () => {
  throw new Error('refused');
};

test('a handler gets its own number of attempts, numbered from 1, at most maxDelay apart', async () => {
  const calls = [];
  const service = await testService(
    payments({ retry: { attempts: 12, maxDelay: 3000 }, onGiveUp: compensate }, async (_, { attempt, now, emit }) => {
      calls.push({ attempt, now });
      emit(Paid, { orderId: 'a' });
      throw new Error(`refused ${attempt}`);
    }),
  );
  await service.when(Due, { orderId: 'a' });
  service.thenEmitted([Failed, { orderId: 'a', why: 'refused 12' }]);
  assert.equal(
    calls.map(({ attempt }) => attempt),
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
  );
  const gaps = calls.slice(1).map(({ now }, i) => Math.round((now - calls[i].now) / 1000));
  assert.equal(gaps, [1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3]);
});

test('without onGiveUp, the last attempt makes a dead letter', async () => {
  const service = await testService(payments({ retry: { attempts: 2 } }, refuse));
  await service.when(Due, { orderId: 'a' });
  assert.is(service.simulation.deadLetters[0].attempts, 2);
});

test('a rejection gives up at once, a timeout counts as an attempt, and an unreachable side does not', async () => {
  const attempts = { rejected: [], slow: [], away: [] };
  const options = { retry: { attempts: 2 }, timeout: 50, onGiveUp: compensate, lane: ({ orderId }) => orderId };
  const service = await testService(
    payments(options, async ({ orderId }, { attempt }) => {
      attempts[orderId].push(attempt);
      if (orderId === 'rejected') throw new Rejection('no such card');
      if (orderId === 'slow') await new Promise(() => {});
      if (attempts.away.length < 4) throw new Unavailable('down');
    }),
  );
  for (const orderId in attempts) await service.when(Due, { orderId });
  service.thenEmitted([Failed, { why: 'no such card' }], [Failed, { why: 'no answer within 50 ms' }]);
  assert.equal(attempts, { rejected: [1], slow: [1, 2], away: [1, 1, 1, 1] });
});

test('if onGiveUp throws, its work is rolled back and the dead letter has both reasons', async () => {
  const onGiveUp = (...args) => {
    compensate(...args);
    throw new Error('a typo');
  };
  const service = await testService(payments({ retry: { attempts: 1 }, onGiveUp }, refuse));
  await service.when(Due, { orderId: 'a' });
  service.thenDeadLettered(/^refused; then onGiveUp failed: a typo$/);
  service.thenEmitted();
  assert.equal(service.db.all('SELECT * FROM given_up'), []);
});

test('data that cannot be read is a dead letter, and never reaches onGiveUp', async () => {
  const service = await testService(payments({ onGiveUp: compensate }, refuse));
  await service.when(Due, { orderId: 7 });
  service.thenDeadLettered(/^orderId: /);
});

test('onGiveUp may set a timer', async () => {
  const Again = defineTimer('again');
  const onGiveUp = ({ orderId }, { setTimer, now }) => setTimer(Again, orderId, now + 60_000);
  const again = onTimer(Again, { emits: [Paid] }, (orderId, { emit }) => emit(Paid, { orderId }));
  const service = await testService(payments({ retry: { attempts: 1 }, sets: [Again], onGiveUp }, refuse, again));
  await service.when(Due, { orderId: 'a' });
  await service.whenTimePasses(60_000);
  service.thenEmitted(Paid);
});

test('through crashes and losses, each event ends once: in its result or in onGiveUp', async () => {
  const service = payments({ retry: { attempts: 3 }, onGiveUp: compensate }, async ({ orderId }, { emit, attempt }) => {
    if (attempt <= Number(orderId) % 5) throw new Error('refused');
    emit(Paid, { orderId });
  });
  const ids = Array.from({ length: 10 }, (_, i) => String(i));
  for (let seed = 1; seed <= 40; seed++) {
    const simulation = await simulate([service], { seed, faults: true });
    for (const orderId of ids) simulation.publish(Due, { orderId });
    await simulation.settle();
    assert.equal(simulation.events.map(({ subject }) => subject).sort(), ids, `seed ${seed}`);
    assert.equal(simulation.deadLetters, []);
    assert.is(simulation.db(service).all('SELECT * FROM given_up').length, simulation.emitted(Failed).length);
  }
});

test('mistakes in a retry policy are named when it is declared', () => {
  for (const [options, message] of [
    [{ retry: 3 }, /retry must be like/],
    [{ retry: { attempts: 0 } }, /retry.attempts must be/],
    [{ retry: { maxDelay: '1m' } }, /retry.maxDelay must be/],
    [{ retry: { tries: 3 } }, /unknown field "tries"/],
    [{ onGiveUp: async () => {} }, /onGiveUp must be a synchronous function/],
  ]) {
    assert.throws(() => payments(options, refuse), message);
  }
});

test.run();
