import { type ChildProcess, type ChildProcessByStdio, spawn } from 'node:child_process';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { UserError } from '../../runtime/api/errors.ts';
import { findBroker } from './locate.ts';
import { killWhenOrphaned } from './orphan.ts';

const HOST = '127.0.0.1';
/**
 * nats-server keeps the last ten seconds of each stream in memory, and Go would let as much garbage gather again.
 * Those buffers hold no pointers, so collecting more often is cheap. `GOMEMLIMIT` is not: the server thrashes above it.
 */
const GO_ENV = { GOGC: '50' };

export interface BrokerOptions {
  /** nats-server keeps its streams in a `jetstream` folder under this one. Absent if a configuration file names it. */
  dataDir?: string;
  /** 0 picks a free port. */
  port: number;
  /** More flags for nats-server. It must go on logging to stderr, which is how it says that it is ready. */
  args?: string[];
}

/**
 * Starts nats-server with JetStream on loopback, and resolves once it accepts clients. Its log is `process.stderr` of
 * the result. It has its own process group, so Ctrl-C leaves it up for services to drain into: the caller stops it.
 */
export async function startBroker(options: BrokerOptions): Promise<{ url: string; process: ChildProcess }> {
  const { dataDir, port, args = [] } = options;
  const binary = await findBroker();
  await refuseTakenPort(port);
  const store = dataDir === undefined ? [] : ['--store_dir', dataDir];
  const flags = ['--jetstream', ...store, '--addr', HOST, '--port', String(port || -1), ...args];
  const env = { ...GO_ENV, ...process.env };
  const server = spawn(binary, flags, { env, stdio: ['ignore', 'ignore', 'pipe'], detached: true });
  killWhenOrphaned(server);
  return { url: `nats://${HOST}:${await listeningPort(server)}`, process: server };
}

// nats-server opens its store before its port, and whatever holds the port may be a broker writing to that store.
function refuseTakenPort(port: number): Promise<void> {
  return new Promise((resolve, reject) => {
    const probe = createServer((client) => client.destroy());
    probe.once('error', (error: NodeJS.ErrnoException) => {
      const reason = error.code === 'EADDRINUSE' ? 'is already in use' : `cannot be opened (${error.code})`;
      reject(new UserError(`Port ${port} ${reason}: choose another with --nats-port, or set NATS_URL to a broker.`));
    });
    probe.listen(port, HOST, () => probe.close(() => resolve()));
  });
}

function listeningPort(server: ChildProcessByStdio<null, null, Readable>): Promise<string> {
  return new Promise((resolve, reject) => {
    const fail = (reason: string) => reject(new UserError(`${server.spawnfile} did not start: ${reason}`));
    let port: string | undefined;
    let firstError: string | undefined;
    // Reading goes on after start-up, since a full pipe would stall the server.
    createInterface(server.stderr).on('line', (line) => {
      port ??= line.match(/Listening for client connections on .*:(\d+)$/)?.[1];
      if (port && line.endsWith('Server is ready')) resolve(port);
      // It would go on with its old configuration, which may let anyone in.
      if (line.includes('[ERR] Failed to reload')) server.kill();
      if (line.includes('[FTL] ') || !line.startsWith('[')) firstError ||= line.replace(/^.*\[FTL\] /, '');
    });
    server.once('error', (error) => fail(error.message));
    server.once('close', (code, signal) => fail(firstError || `it ended with ${signal ?? `status ${code}`}`));
  });
}
