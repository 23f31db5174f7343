import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { httpTarget } from '../../integration/ambassador/target.ts';
import { repoPath } from '../../support/node.ts';
import { hoursAhead, testFleet } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { sharedSystem } from '../api/support.ts';

const system = await sharedSystem({ fleet: testFleet({ drones: 200, speedKmh: 600 }) });
const join = (GATE: string) => system.run([repoPath('test/e2e/gates/fixtures/gate.js')], { GATE });
const retire = async (name: string) => equal((await system.cli(['retire', name])).code, 0);
const book = (ownerId = 'acme') => system.book({ ownerId, pickupTime: hoursAhead(24) });

test('a gate that is down is waited for and named, and retiring it releases what waited', async () => {
  await (await join('credit')).stop();
  const id = await book('credit');
  const status = await until(async () => {
    const { stdout, code } = await system.cli(['status']);
    match(stdout, /credit is a gate, and has yet to answer 1 delivery.requested event.*quadrille retire credit/);
    return code;
  }, 'the status to name the gate');
  equal(status, 1);
  match(
    (await system.cli(['trace', id])).stdout,
    /credit is a gate, and has yet to approve or veto delivery.requested/,
  );
  await until(
    async () => /quadrille_gate_awaited_events\{service="credit".*\} 1/.test(await system.get('/metrics')),
    'the metric',
  );
  equal((await system.get(`/api/deliveries/${id}`)).status, 'pending');
  match((await system.cli(['retire', 'credit'])).stdout, /1 delivery.requested event that waited for it will now go/);
  await system.reaches(id, 'scheduled');
});

test('a veto fails a booking, and of a change it refuses only that change', async () => {
  const gate = await join('credit');
  deepEqual((await system.reaches(await book('credit'), 'failed')).failure, {
    code: 'credit_refused',
    message: 'credit says no.',
  });
  const id = await book();
  const before = await system.reaches(id, 'scheduled');
  await system.reschedule(id, { dropOffLocation: '47.62,-122.15' });
  equal((await system.answered(id)).lastChange.code, 'credit_refused');
  await system.reschedule(id, { pickupTime: hoursAhead(48) });
  const after = await system.answered(id);
  deepEqual(
    [after.status, after.lastChange.status, after.dropOffLocation],
    ['scheduled', 'applied', before.dropOffLocation],
  );
  await gate.stop();
  await retire('credit');
});

test('an HTTP service is a gate through the ambassador', async () => {
  const target = await httpTarget(({ body }, response) => {
    const { data } = JSON.parse(body);
    const veto = { type: 'delivery.vetoed', data: { ...data, failure: { code: 'uninsured', message: 'No cover.' } } };
    const answers = {
      acme: { type: 'delivery.approved', data },
      risky: veto,
      careless: { type: 'delivery.vetoed', data },
    };
    response.end(JSON.stringify(answers[data.ownerId]));
  });
  await target.listen();
  const ambassador = system.start([
    'ambassador',
    '--name',
    'insurer',
    '--gates',
    'delivery.requested',
    '--target',
    target.url,
  ]);
  await until(() => ambassador.printed.stderr.includes('"ready"'), 'the ambassador');
  const [approved, vetoed, ...unanswered] = await Promise.all(['acme', 'risky', 'careless', 'silent'].map(book));
  await system.reaches(approved, 'scheduled');
  equal((await system.reaches(vetoed, 'failed')).failure.code, 'uninsured');
  const reasons = (await system.listed('/api/deadletters', 2)).map(({ reason }) => reason).sort();
  match(reasons[0], /delivery.vetoed does not fit its schema: failure/);
  match(reasons[1], /must answer with delivery.approved or delivery.vetoed/);
  for (const id of unanswered) equal((await system.get(`/api/deliveries/${id}`)).status, 'pending');
  await ambassador.stop();
  target.close();
  await retire('insurer');
  for (const id of unanswered) await system.reaches(id, 'scheduled');
});

test('two gates join and leave under load: no booking slips past one, and none is stuck', async () => {
  const events = new Map<string, string[]>();
  system.connection.subscribe('delivery.>', {
    callback(_, message) {
      const { subject, type, source } = message.json<any>();
      events.set(subject, [...(events.get(subject) ?? []), `${type} ${source.split('/').at(-1)}`]);
    },
  });
  await system.connection.flush();
  const active = new Set<string>();
  const booked: { id: string; ownerId: string; gates: string[] }[] = [];
  let isOver = false;
  async function keepBooking(ownerId: string) {
    while (!isOver) {
      const gates = [...active];
      booked.push({ id: await book(ownerId), ownerId, gates });
      await new Promise((resolve) => setTimeout(resolve, Number(process.env.GATE_PAUSE ?? 20)));
    }
  }
  const some = (count = booked.length + 30) => until(() => booked.length > count, 'more bookings');
  const load = Promise.all(['acme', 'credit', 'fraud'].map(keepBooking));
  const running = new Map();
  const seenAtRetirement = new Map<string, Set<string>>();
  for (const name of ['credit', 'fraud']) {
    await some();
    running.set(name, await join(name));
    active.add(name);
  }
  for (const name of ['credit', 'fraud']) {
    await some();
    await running.get(name).stop();
    await some();
    const assigned = [...events].filter(([, types]) => types.includes('delivery.drone.assigned drone'));
    seenAtRetirement.set(name, new Set(assigned.map(([id]) => id)));
    active.delete(name);
    await retire(name);
  }
  await some();
  isOver = true;
  await load;

  const ended = (id: string) => events.get(id)?.some((type) => /^delivery.(scheduled|failed) /.test(type));
  await until(() => booked.every(({ id }) => ended(id)), 'every booking to be decided', 60_000);
  let checked = 0;
  for (const { id, gates } of booked) {
    const types = events.get(id)!;
    const isVetoed = types.some((type) => type.startsWith('delivery.vetoed'));
    const assignedAt = types.indexOf('delivery.drone.assigned drone');
    deepEqual([assignedAt < 0, types.includes('delivery.failed delivery')], [isVetoed, isVetoed], `${types}`);
    for (const gate of gates.filter((name) => seenAtRetirement.get(name)!.has(id))) {
      ok(types.slice(0, assignedAt).includes(`delivery.approved ${gate}`), `${id} slipped past ${gate}: ${types}`);
      checked++;
    }
  }
  ok(checked > 0 && booked.some(({ id }) => events.get(id)!.includes('delivery.vetoed fraud')));
  equal(system.running.child.exitCode, null);
  if (process.env.GATE_PAUSE) console.log({ bookings: booked.length, approvalsChecked: checked });
});

test.run();
