import assert from 'node:assert/strict';
import { posix } from 'node:path';
import { test } from 'uvu';
import { checkLayers } from './layers.ts';

const SERVICES = 'internal/drones/services';

/** Targets are paths from the root, or packages. */
const DIRECTIONS = {
  'streams/delivery': {
    refused: ['internal/drones/application.ts', 'internal/runtime/index.ts', 'cmd/quadrille.ts'],
    allowed: ['zod', 'streams/event.ts'],
  },
  'internal/runtime/processing': {
    refused: [
      `${SERVICES}/a/b.ts`,
      'internal/platform/http/a.ts',
      'streams/delivery/index.ts',
      'cmd/a.ts',
      'internal/runtime/sync/a.ts',
    ],
    allowed: ['@nats-io/jetstream', 'streams/event.ts', 'internal/runtime/store/store.ts'],
  },
  'internal/platform/http': {
    refused: [
      'cmd/a.ts',
      'internal/drones/routes/a.ts',
      'streams/delivery/index.ts',
      'internal/platform/run/a.ts',
      'internal/new/a.ts',
    ],
    allowed: ['internal/runtime/store/store.ts', 'internal/platform/inspect/a.ts'],
  },
  'internal/console/flow': {
    refused: ['internal/drones/console/a.tsx', 'streams/delivery/booking.ts'],
    allowed: ['internal/platform/inspect/status.ts'],
  },
  'internal/drones/routes': {
    refused: ['cmd/a.ts', 'internal/platform/http/route.ts', 'internal/runtime/host.ts'],
    allowed: ['internal/platform/index.ts', `${SERVICES}/drone/service.ts`],
  },
  [`${SERVICES}/drone/plan`]: {
    refused: [
      `${SERVICES}/package/index.ts`,
      `${SERVICES}/index.ts`,
      'nats',
      '@nats-io/jetstream',
      'internal/runtime/store/index.ts',
      'internal/platform/index.ts',
      'cmd/a.ts',
    ],
    allowed: ['internal/runtime/index.ts', 'streams/delivery/index.ts', `${SERVICES}/drone/fleet.ts`, 'zod'],
  },
};

for (const [folder, { refused, allowed }] of Object.entries(DIRECTIONS)) {
  for (const target of [...refused, ...allowed]) {
    test(`${folder} ${refused.includes(target) ? 'may not' : 'may'} import ${target}`, () => {
      const specifier = /\.tsx?$/.test(target) ? `./${posix.relative(folder, target)}` : target;
      for (const text of [`import type { A } from '${specifier}';`, `await import('${specifier}');`]) {
        assert.equal(checkLayers({ [`${folder}/case.ts`]: text }).length, refused.includes(target) ? 1 : 0);
      }
    });
  }
}

test('no way of writing an import hides it', () => {
  for (const text of [
    "export * from 'quadrille/events';",
    'await import(`../../drones/a.ts`);',
    "await import(/* lazily */ '../../drones/a.ts');",
    "export * as a from '../../drones/a.js';",
    "const a = createRequire(import.meta.url)('../../drones/a.ts');",
    "module.createRequire(new URL('.', import.meta.url))(\n'../../drones/a.ts',\n);",
    "const load = createRequire(import.meta.url);\nload('../../drones/a.ts');",
  ]) {
    assert.equal(checkLayers({ 'internal/runtime/api/a.ts': text }).length, 1, text);
  }
});

test('a circle is found among files, and among folders', () => {
  const importing = (path: string) => `import { a } from '${path}';`;
  const files = { 'streams/a.ts': importing('./b.js'), 'streams/b.ts': importing('./a.ts') };
  assert.match(checkLayers(files).join(), /circle: streams\/a.ts > streams\/b.ts > streams\/a.ts/);
  const folders = {
    'internal/drones/a/1.ts': importing('../b/1.ts'),
    'internal/drones/b/2.ts': importing('../a/2.ts'),
  };
  assert.match(checkLayers(folders).join(), /circle: internal\/drones\/a > internal\/drones\/b > /);
});

test.run();
