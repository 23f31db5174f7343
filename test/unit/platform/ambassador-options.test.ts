import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { readOptions } from '../../../internal/platform/ambassador/options.ts';

const flags = { name: 'mail', on: ['a.b', 'a.c', 'a.b'], target: 'http://127.0.0.1:9000/events' };

test('a flag wins over its variable, and the rest have defaults', () => {
  const { target, ...options } = readOptions(flags, { QUADRILLE_NAME: 'other', QUADRILLE_START_FROM: 'now' });
  assert.is(target.href, flags.target);
  assert.equal(options, {
    name: 'mail',
    on: ['a.b', 'a.c'],
    emits: [],
    format: 'cloudevents',
    concurrency: 8,
    timeout: 30_000,
    startFrom: 'now',
    gates: undefined,
  });
});

test('history that was asked for is told apart from the default', () => {
  assert.is(readOptions(flags, {}).startFrom, undefined);
  assert.is(readOptions({ ...flags, startFrom: 'history' }, {}).startFrom, 'history');
});

test('a missing or bad option is named', () => {
  const cases = [
    [{ on: undefined }, /needs --on \(or QUADRILLE_ON\)/],
    [{ target: 'localhost:9000' }, /--target .* an http or https address/],
    [{ format: 'xml' }, /--format .* cloudevents or eventgrid/],
    [{ concurrency: '0' }, /--concurrency .* from 1 to 1000/],
    [{ timeout: '30' }, /--timeout .* a duration with a unit/],
    [{ timeout: '25d' }, /--timeout .* at most 1h/],
    [{ startFrom: 'yesterday' }, /--start-from .* history or now/],
  ] as const;
  for (const [change, message] of cases) assert.throws(() => readOptions({ ...flags, ...change }, {}), message);
});

test.run();
