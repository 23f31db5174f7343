import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { test } from 'uvu';
import { healthOf, summed } from '../../../internal/platform/inspect/status.ts';
import { metricsOf } from '../../../internal/platform/telemetry/metrics.ts';
import { defineService } from '../../../internal/runtime/index.ts';
import { testService } from '../../../internal/testing/index.ts';

const migrations = ['CREATE TABLE shelves (name TEXT); INSERT INTO shelves VALUES (1), (2)'];
const empty = (value) => ({ name: 'empty_shelves', help: 'Shelves with no stock', value });

async function healthOfService(name, health) {
  const { simulation } = await testService(defineService({ name, migrations, handlers: [], health }));
  return healthOf(name, await simulation.request(`rpc.${name}.runtime.status`, {}), [], 0);
}

test("a service's own concerns reach the status, and its gauges the metrics", async () => {
  const north = await healthOfService('north', (db) => {
    const count = db.all('SELECT name FROM shelves').length;
    return { attention: [`${count} shelves are empty`], gauges: [empty(count)] };
  });
  const status = summed(true, [north, await healthOfService('south', () => ({ gauges: [empty(0)] }))], 0);
  deepEqual([status.healthy, status.attention], [false, ['2 shelves are empty.']]);
  const lines = (await metricsOf(status)).split('\n');
  deepEqual(
    lines.filter((line) => line.includes('empty_shelves')),
    [
      '# HELP quadrille_app_empty_shelves Shelves with no stock',
      '# TYPE quadrille_app_empty_shelves gauge',
      'quadrille_app_empty_shelves{service="north"} 2',
      'quadrille_app_empty_shelves{service="south"} 0',
    ],
  );
  ok(lines.includes('quadrille_attention_items{service="north"} 1'));
});

test('a mistake in a health report is named, and the rest of the status stands', async () => {
  const mistakes: [unknown, RegExp][] = [
    [(db) => db.get('SELECT 1 FROM nowhere'), /no such table/],
    [() => ({ attention: 'low' }), /attention: /],
    [() => ({ gauges: [{ ...empty(1), name: 'Empty shelves' }] }), /gauges.0.name: use up to 64/],
    [() => ({ gauges: [empty(Number.NaN)] }), /gauges.0.value/],
    [() => ({ gauges: [empty(1), empty(2)] }), /the same name/],
    [async () => ({ attention: ['low'] }), /not be async/],
  ];
  for (const [health, cause] of mistakes) {
    const { state, attention, gauges } = await healthOfService('shop', health);
    deepEqual([state, attention.length, gauges], ['up', 1, []]);
    match(attention[0], /^shop cannot report its health: /);
    match(attention[0], cause);
  }
});

test('a long list of concerns is cut short', async () => {
  const { attention } = await healthOfService('shop', () => ({ attention: Array(5000).fill('x'.repeat(5000)) }));
  equal(attention.at(-1), 'shop reports 4980 more.');
  ok(attention.join().length < 25_000);
});

test.run();
