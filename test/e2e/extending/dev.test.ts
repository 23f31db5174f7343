import { execFileSync } from 'node:child_process';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { freePort } from '../../support/scratch.ts';
import { httpClient, startCli } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { userProject } from './project.ts';

// The tests are the steps of one session, in order.
const { folder, write } = userProject('my café');
const port = await freePort();
const env = { QUADRILLE_PORT: String(port), QUADRILLE_NATS_PORT: String(await freePort()) };
const api = httpClient(`http://127.0.0.1:${port}`);
const cli = (args: string[], cwd = folder) => startCli(args, env, cwd).done;
let dev: ReturnType<typeof startCli>;

/** Saves as many editors do, by renaming a new file over the old one. */
function edit(path: string, from: string, to: string) {
  const text = readFileSync(join(folder, path), 'utf8');
  assert.ok(text.includes(from), `${path} has ${from}`);
  renameSync(write('saving.tmp', text.replace(from, to)), join(folder, path));
}

/** Waits for `dev` to print this, and returns all that it has printed since the last call. */
async function prints(expected: RegExp): Promise<string> {
  const { printed } = dev;
  const text = () => printed.stdout + printed.stderr;
  await until(() => expected.test(text()) || Promise.reject(text()), `dev to print ${expected}`, 60_000);
  const found = text();
  Object.assign(printed, { stdout: '', stderr: '' });
  return found;
}

async function signUp(): Promise<{ memberId: string; greeting: string }> {
  const { memberId } = (await api.http('POST', '/members', { name: 'Ada' })).body;
  return {
    memberId,
    greeting: await until(async () => (await api.get(`/members/${memberId}`)).greeting, 'a greeting'),
  };
}

const processes = () =>
  execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => state && !state.startsWith('Z'))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), name: args.at(-1) }));
const descendantsOf = (pid: number | undefined, all = processes()): typeof all =>
  all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
const pidsOf = (...names: string[]) =>
  names.map((name) => descendantsOf(dev.child.pid).find((it) => it.name === name)?.pid);

test.after(() => void dev?.stop());

test('dev waits for code that is broken from the start, and then serves the new project', async () => {
  assert.is((await cli(['init', '.'])).code, 0);
  edit('src/greeter.ts', "name: 'greeter',", "name: 'greeter',,");
  assert.match((await cli(['check'])).stderr, /Cannot load src\/app.ts: .*src\/greeter.ts:5:\d+: Expected/);
  dev = startCli(['dev'], env, folder);
  await prints(/src\/greeter.ts:5:19: Expected/);
  edit('src/greeter.ts', ',,', ',');
  await prints(/Quadrille is ready/);
  const { memberId, greeting } = await signUp();
  assert.is(greeting, 'Hello, Ada!');
  assert.match((await cli(['trace', memberId], join(folder, 'src'))).stdout, /greeter +└ member.greeted/);
});

test('saves restart only the service that imports the file, and a broken one stops nothing', async () => {
  const others = pidsOf('gateway', 'members');
  assert.ok(others.every(Boolean));
  edit('src/greeter.ts', 'import { Greeted', "import { word } from './word.js';\nimport { Greeted");
  edit('src/greeter.ts', 'Hello', ['$', '{word}'].join(''));
  await prints(/src\/greeter.ts:2:\d+: Could not resolve "\.\/word.js"/);
  write('src/word.ts', "export const word: string = 'Hi';\nthrow new Error('not yet');");
  await prints(/not yet \(at .*my café\/src\/word.ts:2:7\)/);
  assert.is((await signUp()).greeting, 'Hello, Ada!');

  edit('src/word.ts', "throw new Error('not yet');", '');
  edit('src/word.ts', 'Hi', 'Hey');
  edit('src/word.ts', 'Hey', 'Welcome');
  await until(async () => (await signUp()).greeting === 'Welcome, Ada!', 'the last save to take effect', 60_000);
  await prints(/Ready: greeter\./);
  assert.equal(pidsOf('gateway', 'members'), others);
});

test('an edited migration is explained, and the service starts once it is put back', async () => {
  const others = pidsOf('greeter');
  edit('src/members.ts', 'greeting TEXT', 'greeting TEXT, age INTEGER');
  assert.match(await prints(/Waiting for the next save/), /members did not start.*edited.*delete the folder .*data/s);
  edit('src/members.ts', "greeting TEXT, age INTEGER)'", "greeting TEXT)', 'ALTER TABLE members ADD age INTEGER'");
  await prints(/Ready: .*members/);
  assert.equal(pidsOf('greeter'), others);
});

test('a service and a route can come and go, and a stack trace names the TypeScript', async () => {
  write(
    'src/extra.ts',
    `import { defineService, query, z } from 'quadrille';
     interface Removed { by: 'the loader' }
     export const fail = query('fail', z.object({}), () => { throw new Error('a mistake'); });
     export const extra = defineService({ name: 'extra', handlers: [fail] });`,
  );
  const before = readFileSync(join(folder, 'src/app.ts'), 'utf8');
  const added = before.replace('greeter]', 'greeter, extra]').replace('routes: {', "routes: { 'GET /fail': fail,");
  write('src/app.ts', `import { extra, fail } from './extra.ts';\n${added}`);
  await prints(/Ready: extra, gateway/);
  assert.is((await api.http('GET', '/fail')).status, 500);
  await prints(/^ +at .*src\/extra.ts:3:\d+\)?$/m);

  write('src/app.ts', before);
  await prints(/Stopped extra.*Ready: gateway/s);
  assert.is((await api.http('GET', '/fail')).status, 404);
  assert.equal(pidsOf('extra'), [undefined]);
});

test('Ctrl-C during a restart leaves no process behind', async () => {
  edit('src/word.ts', 'Welcome', 'Bye');
  await prints(/Restarting greeter/);
  const started = descendantsOf(dev.child.pid).map(({ pid }) => pid);
  assert.is((await dev.stop('SIGINT')).code, 0);
  await until(() => !processes().some(({ pid }) => started.includes(pid)), 'its processes to end');
});

test.run();
