import { deepEqual, equal, match, notEqual, ok } from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'uvu';
import { repoPath } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { hoursAhead, httpClient, startCli, testFleet } from '../../support/system.ts';
import { until } from '../../support/wait.ts';
import { explains } from './support.ts';

// The tests follow one another, on one data folder.
const folder = tempDir();
const [port, natsPort] = [await freePort(), await freePort()];
const ports = ['--port', String(port), '--nats-port', String(natsPort)];
const { http, get, book, reaches } = httpClient(`http://127.0.0.1:${port}`);
const fleetFile = join(folder, 'fleet.json');

let running: Awaited<ReturnType<typeof up>> | undefined;
let booked;

const liveProcesses = () =>
  execFileSync('ps', ['-A', '-ww', '-o', 'ppid=,pid=,stat=,args='], { encoding: 'utf8' })
    .split('\n')
    .map((line) => line.trim().split(/ +/))
    .filter(([, , state]) => state && !state.startsWith('Z'))
    .map(([parent, pid, ...words]) => ({
      parent: Number(parent),
      pid: Number(pid),
      name: words.includes('--jetstream') ? 'broker' : /\brun (\w+)/.exec(words.join(' '))?.[1],
    }));

/** Starts `up` as a shell would: in a process group of its own, which Ctrl-C reaches as a whole. */
async function up(...args: string[]) {
  await running?.interrupt();
  const { PATH, HOME, NATS_SERVER_BIN } = process.env;
  const child = spawn(process.execPath, [repoPath('dist/cmd/quadrille.js'), 'up', ...ports, ...args], {
    cwd: folder,
    env: { PATH, HOME, NATS_SERVER_BIN },
    detached: true,
  });
  const printed = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (printed[name] += chunk));
  const done = once(child, 'close').then(([code]) => ({ code, ...printed }));
  const children = () => liveProcesses().filter(({ parent }) => parent === child.pid);
  const started = {
    printed,
    done,
    children,
    async interrupt() {
      if (child.exitCode !== null) return done;
      const pids = children().map(({ pid }) => pid);
      process.kill(-child.pid!, 'SIGINT');
      const result = await done;
      await until(() => liveProcesses().every(({ pid }) => !pids.includes(pid)), 'its processes to be gone');
      return result;
    },
  };
  running = started;
  await until(() => printed.stdout.includes('curl') || child.exitCode !== null, '`up` to be ready, or to give up');
  return started;
}

const namesOf = (started) => started.children().flatMap(({ name }) => name ?? []);
const SERVICES = ['broker', 'gateway', 'package', 'drone', 'delivery', 'notifier'];

test.after(() => running?.interrupt());

test('it starts a process for each part, and the request that it prints is flown by a simulated demo drone', async () => {
  const started = await up();
  deepEqual(namesOf(started).sort(), [...SERVICES, 'simulator'].sort());
  const command = started.printed.stdout.slice(started.printed.stdout.indexOf('curl'));
  const delivery = JSON.parse(execFileSync('sh', ['-c', command], { encoding: 'utf8', stdio: 'pipe' }));
  await reaches(delivery.deliveryId, 'headedToPickup');
  equal((await startCli(['send'], {}, folder).done).code, 0);
  explains(await startCli(['up', '--port', '0', '--nats-port', '0'], {}, folder).done, /already running/);
});

test('it restarts what dies, the broker too', async () => {
  const victims = running!.children().filter(({ name }) => name === 'drone' || name === 'broker');
  for (const { pid } of victims) process.kill(pid, 'SIGKILL');
  booked = await reaches(await book({ pickupTime: hoursAhead(5) }), 'scheduled');
  for (const { name, pid } of victims) notEqual(running!.children().find((it) => it.name === name)!.pid, pid);
});

test('Ctrl-C leaves nothing behind', async () => {
  equal((await running!.interrupt()).code, 0);
});

test('a taken port and a bad fleet file are each explained in a line', async () => {
  for (const taken of [port, natsPort]) {
    const squatter = createServer().listen(taken, '127.0.0.1');
    await once(squatter, 'listening');
    const result = await (await up()).done;
    await once(squatter.close(), 'close');
    explains(result, new RegExp(`${taken}.*--${taken === port ? '' : 'nats-'}port`));
  }
  writeFileSync(fleetFile, JSON.stringify({ ...testFleet(), drones: [{ id: 'd', model: 'jet', depot: 'redmond' }] }));
  explains(await (await up('--fleet', 'fleet.json')).done, /fleet\.json: drones\.0\.model: no model is called "jet"/);
});

test("the data is still there, and a user's fleet takes over its bookings, with nothing simulated", async () => {
  writeFileSync(fleetFile, JSON.stringify(testFleet()));
  const started = await up('--fleet', 'fleet.json');
  deepEqual(namesOf(started).sort(), [...SERVICES].sort());
  await until(async () => (await reaches(booked.id, 'scheduled')).droneId.startsWith('d-'), 'a drone of the new fleet');
  equal((await get(`/api/deliveries/${booked.id}`)).pickupETA, booked.pickupETA);
  await started.interrupt();
});

test('without the flag that fleet stays, and it is simulated only on request', async () => {
  for (const args of [[], ['--simulate']]) {
    const started = await up(...args);
    match(started.printed.stdout, /Fleet +2 drones/);
    equal(namesOf(started).includes('simulator'), args.length > 0);
    ok((await get('/api/drones')).items.every(({ id }) => id.startsWith('d-')));
    await started.interrupt();
  }
});

test('real drones that are imported into the running demo are not simulated', async () => {
  const data = ['--data', tempDir()];
  const started = await up(...data);
  const { depots, models, drones, places } = await get('/api/fleet');
  const quick = { ...models[0], id: 'quick', maxWeightKg: 30, maxSize: 'Large' };
  const real = { id: 'real', model: 'quick', depot: 'redmond' };
  const mixed = { depots, places, models: [...models, quick], drones: [...drones, real] };
  equal((await http('PUT', '/api/fleet', mixed)).status, 200);
  const heavy = await book({ packageInfo: { packageId: 'p-2', size: 'Large', weight: 29 } });
  await until(async () => (await get('/api/drones/real')).action === 'prepare', 'its orders');
  // The simulator takes orders in turn, so by now it has passed over those of the real drone.
  await reaches(await book(), 'headedToPickup');
  equal((await get(`/api/deliveries/${heavy}`)).status, 'scheduled');
  await started.interrupt();
});

test.run();
