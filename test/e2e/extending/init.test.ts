import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { nameFrom } from '../../../internal/platform/init/files.ts';
import { tempDir } from '../../support/scratch.ts';
import { startCli } from '../../support/system.ts';
import { node, userProject } from './project.ts';

const cli = (cwd: string, ...args: string[]) => startCli(args, {}, cwd).done;
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');

test('a folder with Quadrille installed becomes a project that passes its test and its checks', async () => {
  const { folder, write, compile } = userProject('2nd Try!');
  const dependencies = { quadrille: 'file:../quadrille.tgz' };
  const scripts = { test: 'echo "Error: no test specified" && exit 1', lint: 'true' };
  write('package.json', `\ufeff${JSON.stringify({ type: 'commonjs', scripts, dependencies })}\r\n`);
  write('.gitignore', '*.log');
  assert.match((await cli(folder, 'init', '.')).stdout, /Made the application app-2nd-try/);

  const manifest = JSON.parse(read(folder, 'package.json'));
  assert.equal([manifest.dependencies, manifest.scripts.lint], [dependencies, 'true']);
  assert.is(read(folder, '.gitignore'), '*.log\n/node_modules/\n/data/\n');
  assert.match(execFileSync('sh', ['-c', manifest.scripts.test], { cwd: folder, encoding: 'utf8' }), /pass 1\n/);
  await compile();
  assert.match((await cli(folder, 'check', '--offline')).stdout, /No problems in greeter, members/);

  write('src/app.ts', 'mine');
  assert.match((await cli(folder, 'init', '.')).stderr, /already has .*src\/app.ts.* Nothing was written/);
  assert.is(read(folder, 'src/app.ts'), 'mine');
});

test('a new folder gets a tarball of the copy that made it, which needs no build', async () => {
  const parent = tempDir();
  assert.match((await cli(parent, 'init', "it's/new")).stdout, "cd 'it'\\''s/new'");
  const folder = join(parent, "it's/new");
  const tarball = JSON.parse(read(folder, 'package.json')).dependencies.quadrille.replace('file:', '');
  execFileSync('tar', ['-xzf', tarball], { cwd: folder });
  assert.is(JSON.parse(read(folder, 'package/package.json')).scripts, undefined);
  assert.ok(existsSync(join(folder, 'package/dist/cmd/quadrille.js')));
  assert.ok(existsSync(join(folder, 'package/docs/examples/starter/src/app.ts')));
});

test('init writes nothing where it would change what is there', async () => {
  for (const [files, message] of [
    [{ 'README.md': 'mine' }, /already has README.md/],
    [{ src: 'a file' }, /src/],
    [{ 'package.json': '{"scripts": {"dev": "vite"}}' }, /already has the script "dev"/],
    [{ 'package.json': '{}', 'index.js': 'require("fs")' }, /could break index.js/],
    [{ 'package.json': '{,}' }, /Cannot read .*package.json/],
  ] as const) {
    const folder = tempDir();
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    assert.match((await cli(folder, 'init', '.')).stderr, message);
    assert.equal(Object.fromEntries(readdirSync(folder).map((name) => [name, read(folder, name)])), files);
  }
});

test('any folder name gives a usable name', () => {
  const names = ['My Café', '日本', '.hidden', 'quadrille', 'drones', `${'a'.repeat(39)} b`, ''];
  assert.equal(
    names.map((name) => nameFrom(name, 'drones')),
    ['my-cafe', 'app', 'hidden', 'app-quadrille', 'app-drones', 'a'.repeat(39), 'app'],
  );
});

test('a mistake in how a project names its application is reported, and --app gets past it', async () => {
  const { folder, write, copy } = userProject();
  write('package.json', '{"quadrille": "shop.mjs"}');
  assert.match((await cli(folder, 'status')).stderr, /write the field "quadrille" like/);
  write('package.json', '{"quadrille": {"app": "gone.ts"}}');
  assert.match((await cli(folder, 'status')).stderr, /package.json names the application gone.ts, and there is no/);
  copy('docs/examples/shop.mjs', 'shop.mjs');
  assert.is((await cli(folder, 'check', '--offline', '--app', 'shop.mjs')).code, 0);
});

test('a TypeScript module loads in a CommonJS project too', async () => {
  const { folder, write, copy } = userProject();
  write('package.json', '{}');
  copy('docs/examples/billing.ts', 'billing.ts');
  assert.match((await cli(folder, 'flow', '--offline', '--with', 'billing.ts')).stdout, /billing/);
});

test("the shop is a project that passes its own tests and the flow's check", async () => {
  const { folder } = userProject();
  assert.is((await cli(folder, 'init', '.', '--example', 'shop')).code, 0);
  assert.match((await cli(folder, 'check', '--offline')).stdout, /No problems in fraud, orders, payments/);
  const tests = ['test/shop.test.ts', 'test/faults.test.ts'];
  assert.match((await node(folder, '--import', 'tsx', '--test', '--test-reporter=tap', ...tests)).stdout, /# pass 8\n/);
});

test.run();
