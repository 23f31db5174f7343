import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'nats';
import { localBroker } from './broker.ts';
import { repoPath } from './node.ts';
import { freePort, tempDir } from './scratch.ts';
import { until } from './wait.ts';

export const SERVICES = ['gateway', 'package', 'drone', 'delivery', 'notifier'];

/** Starts the built CLI, with none of the developer's own settings. */
export function startCli(args: string[], env = {}, cwd = repoPath('')) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(QUADRILLE_|OTEL_|NATS_(?!SERVER_BIN)|NODE_EXTRA_CA_CERTS)/.test(name),
  );
  const child = spawn(process.execPath, [repoPath('dist/cmd/quadrille.js'), ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  const printed = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => (printed.stdout += chunk));
  child.stderr.on('data', (chunk) => (printed.stderr += chunk));
  const done = once(child, 'close').then(([code]) => ({ code, ...printed }));
  return {
    child,
    printed,
    done,
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      child.kill('SIGCONT');
      return done;
    },
  };
}

/** Two drones at one depot. They are slow enough that a flight can be watched, unless `speedKmh` says otherwise. */
export const testFleet = ({ drones = 2, speedKmh = 60, turnaroundMinutes = 0 } = {}) => ({
  depots: [{ id: 'redmond', latitude: 47.64, longitude: -122.13 }],
  models: [{ id: 'light', maxWeightKg: 5, maxSize: 'Medium', rangeKm: 40, speedKmh, turnaroundMinutes }],
  drones: Array.from({ length: drones }, (_, i) => ({ id: `d-${i + 1}`, model: 'light', depot: 'redmond' })),
  places: [{ name: 'Bellevue Square', latitude: 47.6156, longitude: -122.2038 }],
});

export const request = (changes = {}) => ({
  ownerId: 'acme',
  pickupLocation: '47.6423,-122.1368',
  dropOffLocation: '47.615,-122.195',
  packageInfo: { packageId: 'p-1', size: 'Small', weight: 1.5, tag: 'books' },
  ...changes,
});

export const hoursAhead = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

/** A client of one gateway. */
export function httpClient(url: string) {
  async function http(method: string, path: string, body?, headers = {}) {
    const text = typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body);
    const type = body === undefined ? {} : { 'content-type': 'application/json' };
    const response = await fetch(url + path, { method, body: text, headers: { ...type, ...headers } });
    const answer = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson && answer ? JSON.parse(answer) : answer };
  }
  const get = async (path: string, headers = {}) => (await http('GET', path, undefined, headers)).body;
  return {
    url,
    http,
    get,
    /** Returns the delivery's id. */
    async book(changes = {}, headers = {}): Promise<string> {
      const { status, body } = await http('POST', '/api/deliveryrequests', request(changes), headers);
      if (status !== 202) throw new Error(`booking answered ${status}: ${JSON.stringify(body)}`);
      return body.deliveryId;
    },
    /** Returns the delivery once it has that status. */
    reaches: (id: string, status: string, timeoutMs?: number) =>
      until(
        async () => {
          const delivery = await get(`/api/deliveries/${id}`);
          if (delivery.status !== status) throw new Error(JSON.stringify(delivery));
          return delivery;
        },
        `${id} to be ${status}`,
        timeoutMs,
      ),
  };
}

/**
 * A real broker and data folder, on which a test starts real processes. `env` applies to all of them.
 * `run` starts the named services in one process, and `close` stops all that still runs.
 */
export async function testSystem({
  fleet = testFleet() as object | null,
  env = {},
  broker: given = undefined as Awaited<ReturnType<typeof localBroker>> | undefined,
} = {}) {
  const broker = given ?? (await localBroker());
  const data = tempDir();
  const port = await freePort();
  const fleetFile = join(tempDir(), 'fleet.json');
  if (fleet) writeFileSync(fleetFile, JSON.stringify(fleet));
  const environment = {
    NATS_URL: broker.url,
    QUADRILLE_DATA: data,
    QUADRILLE_PORT: String(port),
    ...(fleet && { QUADRILLE_FLEET: fleetFile }),
    ...env,
  };
  const cleanups: (() => Promise<unknown>)[] = [];

  function start(args: string[], moreEnv = {}) {
    const started = startCli(args, { ...environment, ...moreEnv });
    cleanups.push(() => started.stop('SIGKILL'));
    return started;
  }

  return {
    ...httpClient(`http://127.0.0.1:${port}`),
    broker,
    data,
    fleetFile,
    environment,
    start,
    /** Runs a command to its end. */
    cli: (args: string[], moreEnv = {}) => start(args, moreEnv).done,
    /** Resolves once each is ready. */
    async run(names = SERVICES, moreEnv = {}) {
      const running = start(['run', ...names], moreEnv);
      const ready = () => (running.printed.stderr.match(/"msg":"ready"/g)?.length ?? 0) >= names.length;
      await until(() => ready() || running.child.exitCode !== null, `${names} to be ready`);
      if (!ready()) throw new Error(`${names} did not start: ${running.printed.stderr}`);
      return running;
    },
    /** A connection of the older, independent client. */
    async nats() {
      const connection = await connect({ servers: broker.url, maxReconnectAttempts: -1, reconnectTimeWait: 100 });
      cleanups.push(() => connection.close());
      return connection;
    },
    async close() {
      await Promise.all(cleanups.map((cleanUp) => cleanUp()));
      if (!given) await broker.kill();
    },
  };
}
