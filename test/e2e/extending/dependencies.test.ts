import { basename } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { loadApp } from '../../../internal/platform/app/catalogue.ts';
import { withDefaults } from '../../../internal/platform/app/descriptions.ts';
import { dependenciesIn } from '../../../internal/platform/dev/dependencies.ts';
import { watchSources } from '../../../internal/platform/dev/sources.ts';
import { until } from '../../support/wait.ts';
import { userProject } from './project.ts';

test('a process depends on every file that could have shaped what it runs, and on no other service', async () => {
  const { write } = userProject();
  const header = "import { defineApp, defineService, query, z } from 'quadrille';\n";
  const module = (name: string, text: string) => write(`${name}.js`, header + text);
  write('rates.json', '{}');
  module('setup', '');
  module('later', '');
  module(
    'plain',
    "export const plain = defineService({ name: 'plain', handlers: [query('q', z.object({}), () => import('./later.js'))] });",
  );
  module(
    'routed',
    `import rates from './rates.json' with { type: 'json' };
     export const find = query('find', z.object({}), () => rates);
     export const routed = defineService({ name: 'routed', handlers: [find] });`,
  );
  module('index', "export * from './plain.js'; export * from './routed.js';");
  module('lazy', "export const lazy = () => defineService({ name: 'lazy', handlers: [] });");
  const appModule = module(
    'app',
    `import './setup.js';
     import { find, plain, routed } from './index.js';
     const lazy = { name: 'lazy', load: async () => (await import('./lazy.js')).lazy() };
     const inline = defineService({ name: 'inline', handlers: [] });
     export default defineApp({ name: 'a', services: [plain, routed, lazy, inline], routes: { 'GET /found': find } });`,
  );

  const states = [];
  const stop = await watchSources([appModule], (state) => states.push(state));
  const { imports } = await until(() => states[0], 'the imports').finally(stop);
  const filesOf = await dependenciesIn(imports, { ...withDefaults(await loadApp(appModule)), appModule });
  const names = (name: string) => [...new Set(filesOf(name).map((file) => basename(file, '.js')))].sort().join(' ');

  assert.is(names('plain'), 'app index later plain setup');
  assert.is(names('routed'), 'app index rates.json routed setup');
  assert.is(names('gateway'), names('routed'));
  assert.is(names('inline'), 'app index later plain rates.json routed setup');
  assert.is(names('lazy'), 'app index later lazy plain rates.json routed setup');
});

test.run();
