import { deepEqual, match } from 'node:assert/strict';
import { test } from 'uvu';
import { droneDelivery } from '../../../internal/drones/application.ts';
import { describeApp } from '../../../internal/platform/app/descriptions.ts';
import { checkFlow } from '../../../internal/platform/inspect/check.ts';
import { flowOf } from '../../../internal/platform/inspect/flow.ts';
import { describe } from '../../../internal/runtime/api/description.ts';
import {
  command,
  defineEvent,
  defineJoin,
  defineTimer,
  on,
  onDeadline,
  onSchedule,
  onTimer,
  z,
} from '../../../internal/runtime/index.ts';

const event = (name, marks = {}) => defineEvent({ type: `order.${name}`, summary: name, data: z.object({}), ...marks });
const Placed = event('placed', { external: true });
const Held = event('held');
const Paid = event('paid');
const Done = event('done', { outcome: true });
const Failed = event('failed', { failure: true, outcome: true });
const Timeout = defineTimer('timeout');
const Both = defineJoin('both', { held: z.boolean(), paid: z.boolean() });

const hear = (heard, effects = {}) => on(heard, effects, () => {});
const fire = (timer, effects = {}) => onTimer(timer, effects, () => {});
const described = (services) => Object.entries(services).map(([name, handlers]) => describe({ name, handlers }));
const problems = (services) => checkFlow(described(services));
const found = (services) => problems(services).map(({ rule, service, trigger }) => `${rule} ${service} ${trigger}`);

test('the built-in flow passes, and fails without any one of the services that book', async () => {
  const services = await describeApp(droneDelivery);
  deepEqual(checkFlow(services), []);
  for (const missing of ['ingestion', 'package', 'drone', 'delivery']) {
    const rules = checkFlow(services.filter(({ name }) => name !== missing)).map(({ rule }) => rule);
    match(rules.join(), /never-emitted/, missing);
  }
});

test('never-emitted: an event that is heard needs an emitter, or the mark of an external one', () => {
  deepEqual(found({ till: [hear(Held)] }), ['never-emitted till order.held']);
  deepEqual(found({ till: [hear(Placed)] }), []);
  deepEqual(found({ till: [hear(Held)], stock: [hear(Placed, { emits: [Held] })] }), []);
});

test("never-emitted: a timer must be set by its handler's own service", () => {
  const stock = [hear(Placed, { sets: [Timeout] }), fire(Timeout)];
  deepEqual(found({ stock, till: [fire(Timeout)] }), ['never-emitted till timer:timeout']);
});

test('never-heard: an event that is emitted needs a hearer, or the mark of an outcome', () => {
  deepEqual(found({ stock: [hear(Placed, { emits: [Held, Done] })] }), ['never-heard stock order.placed']);
});

test('a pattern hears what it covers, and must cover something', () => {
  const stock = [hear(Placed, { emits: [Held] })];
  deepEqual(found({ stock, audit: [hear(event('*'))] }), []);
  deepEqual(found({ stock, audit: [hear(event('held.>'))] }), [
    'never-emitted audit order.held.>',
    'never-heard stock order.placed',
  ]);
  const { edges } = flowOf(described({ stock, audit: [hear(event('*'))] }));
  deepEqual(
    edges.filter(({ to }) => to === 'audit').map(({ from, type, trigger }) => [from, type, trigger]),
    [
      [null, 'order.placed', 'order.*'],
      ['stock', 'order.held', 'order.*'],
    ],
  );
});

test('unbounded-cycle: it is reported once, with its path, until a handler on it says why it ends', () => {
  const stock = [hear(Placed, { emits: [Held], bounded: 'not on the cycle' }), hear(Paid, { emits: [Held] })];
  const [cycle, ...others] = problems({ stock, till: [hear(Held, { emits: [Paid] })] });
  deepEqual([cycle.rule, others], ['unbounded-cycle', []]);
  match(cycle.message, /stock on order.paid > till on order.held > stock on order.paid/);
  deepEqual(found({ stock, till: [hear(Held, { emits: [Paid], bounded: 'three tries' })] }), []);
});

test('unbounded-cycle: one bounded handler does not excuse a way around it', () => {
  const stock = [hear(Paid, { emits: [Held] })];
  const till = [hear(Held, { emits: [Paid], bounded: 'three tries' })];
  deepEqual(found({ stock, till, other: [hear(Held, { emits: [Paid] })] }), ['unbounded-cycle stock order.paid']);
});

test('unbounded-cycle: timers and patterns make cycles too', () => {
  const poll = [hear(Placed, { sets: [Timeout] }), fire(Timeout, { sets: [Timeout] })];
  deepEqual(found({ poll }), ['unbounded-cycle poll timer:timeout']);
  deepEqual(found({ echo: [hear(event('>'), { emits: [Done] })] }), ['unbounded-cycle echo order.>']);
});

test('no-deadline: a wait needs a timer or a join, with a handler, and an ear for what it awaits', () => {
  const stock = [hear(Placed, { emits: [Held] })];
  const waiting = (effects, ...more) => found({ stock, till: [hear(Placed, { awaits: [Held], ...effects }), ...more] });
  const failure = ['no-deadline till order.placed'];
  deepEqual(waiting({}, hear(Held)), failure);
  deepEqual(waiting({ sets: [Both] }, hear(Held)), failure);
  deepEqual(waiting({ sets: [Timeout] }, fire(Timeout)), ['never-heard stock order.placed', ...failure]);
  deepEqual(waiting({ sets: [Timeout] }, hear(Held), fire(Timeout)), []);
  const deadline = onDeadline(Both, {}, () => {});
  deepEqual(waiting({ sets: [Both] }, hear(Held), deadline), []);
});

test('unreachable-undo: the service must hear it, it must be a failure, and a real path must lead to it', () => {
  const step = hear(Placed, { undoneBy: [Failed] });
  const stock = [step, hear(Failed)];
  const reasons = (services) =>
    problems(services)
      .filter(({ rule }) => rule === 'unreachable-undo')
      .map(({ message }) => message)
      .join();
  const till = [hear(Placed, { sets: [Timeout] }), fire(Timeout, { emits: [Failed] })];
  deepEqual(found({ stock, till }), []);
  deepEqual(found({ stock, desk: [command('cancel', z.object({}), { emits: [Failed] }, () => {})] }), []);
  match(reasons({ stock: [step], till }), /stock does not hear/);
  const unmarked = [hear(Placed, { emits: [Done], undoneBy: [Done] }), hear(Done)];
  match(reasons({ stock: unmarked }), /not marked as a "failure"/);

  // Each event here has an emitter and a hearer, so only this rule sees that nothing ever starts them.
  const island = [hear(Held, { emits: [Paid], bounded: 'once' }), hear(Paid, { emits: [Held, Failed] })];
  deepEqual(found({ stock, island }), ['unreachable-undo stock order.placed']);
});

const answer = (name) => event(name, { key: 'id', data: z.object({ id: z.string() }) });
const [Approved, Vetoed] = [answer('approved'), answer('vetoed')];
const Gated = { ...answer('placed'), external: true, gate: { approved: Approved, vetoed: Vetoed } };
const gated = (handlers) => [
  ...described({ stock: [hear(Gated, { emits: [Done] }), hear(Vetoed)] }),
  ...(handlers ? [describe({ name: 'credit', gates: [Gated], handlers })] : []),
];

test("a gate's answers need no emitter, and are heard by the handlers that wait for them", () => {
  const answering = gated([hear(Gated, { emits: [Approved, Vetoed] })]);
  const arrows = (services) => flowOf(services).edges.map(({ from, to, type }) => `${from} ${type} ${to}`);
  deepEqual([checkFlow(gated(undefined)), checkFlow(answering)], [[], []]);
  deepEqual(arrows(gated(undefined)), ['null order.placed stock', 'stock order.done null']);
  deepEqual(
    arrows(answering).filter((arrow) => arrow.startsWith('credit')),
    ['credit order.vetoed stock', 'credit order.approved stock'],
  );
});

test('gate-deadlock: a gate may not depend on a handler that waits for it', () => {
  const [problem, ...others] = checkFlow(gated([hear(Gated), hear(Done, { emits: [Approved] })]));
  deepEqual([problem.rule, problem.service, others], ['gate-deadlock', 'credit', []]);
  match(problem.message, /stock on order.placed > credit on order.done/);
  deepEqual(checkFlow(gated([hear(Gated), command('approve', z.object({}), { emits: [Approved] }, () => {})])), []);
});

test('a schedule starts a flow, as a command does', () => {
  const nightly = onSchedule('nightly', { cron: '0 3 * * *' }, { emits: [Failed] }, () => {});
  deepEqual(found({ till: [nightly], stock: [hear(Placed, { undoneBy: [Failed] }), hear(Failed)] }), []);
});

test.run();
