import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { BOOKING, staged } from '../faults/staged.ts';
import { until } from '../support/wait.ts';
import { audit, complaints } from './audit.ts';
import { chaos } from './chaos.ts';
import { planFaults } from './faults.ts';

test('a short run of chaos loses, doubles and strands nothing', async () => {
  const findings = await chaos(1000, planFaults(25, 9));
  assert.equal(complaints(findings), []);
  assert.equal(Object.keys(findings.statuses).sort(), ['cancelled', 'scheduled']);
});

test(
  'the audit finds what is lost, doubled, stuck, unreserved or dead-lettered',
  staged({}, async (system) => {
    await system.run(BOOKING);
    const [sound, unasked, neverCancelled, robbed] = await system.bookMore(4);
    await system.settlesAs({ scheduled: 4 });
    const stream = (await system.nats()).jetstream();
    const delivery = await system.get(`/api/deliveries/${robbed}`);
    const failure = { code: 'timed_out', message: 'Only the drone service hears this.' };
    await stream.publish('delivery.failed', JSON.stringify({ ...delivery, failure }));
    await stream.publish('delivery.submit', 'not JSON');
    const promised = { accepted: [sound, neverCancelled, robbed, 'unknown'], cancelled: [neverCancelled] };
    const { faults } = await until(async () => {
      const findings = await audit(system.url, promised, { patience: 0 });
      return findings.faults.unreserved.length > 0 && findings.faults.deadLetters.length > 0 && findings;
    }, 'the audit to complain');
    assert.equal(
      [faults.lost, faults.doubled, faults.stuck, faults.unreserved],
      [['unknown'], [unasked], [neverCancelled], [robbed]],
    );
  }),
);

test.run();
