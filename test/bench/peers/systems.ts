// BullMQ and Restate as systems under test. Each syncs a request to disk before its 202, as Quadrille does.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { freePort } from '../../support/scratch.ts';
import { Driver, type Target } from '../load/driver.ts';
import type { Sandbox } from '../sandbox.ts';
import { FILE } from './apps/steps.ts';
import { auditTables } from './audit.ts';
import { programs } from './install.ts';

function startApp(sandbox: Sandbox, name: string, ports: number[]): Pick<Target, 'onBooked' | 'audit'> {
  const args = ['--max-semi-space-size=32', programs.app(name), ...ports.map(String)];
  const app = sandbox.start('app', process.execPath, args, { NODE_ENV: 'production', RESTATE_LOGGING: 'ERROR' }, [
    'pipe',
  ]);
  return {
    onBooked(listener) {
      createInterface(app.stdio[3] as Readable).on('line', (line) => {
        const [packageId = '', at] = line.split(' ');
        listener(packageId, Number(at));
      });
    },
    audit: async (accepted) => auditTables(() => join(sandbox.folder, FILE), accepted),
  };
}

export async function startBullmq(sandbox: Sandbox): Promise<Driver> {
  const [port, redisPort] = [await freePort(), await freePort()];
  const config = `
    bind 127.0.0.1
    port ${redisPort}
    appendonly yes
    appendfsync always
    save ""
    maxmemory-policy noeviction
    loglevel warning
  `;
  writeFileSync(join(sandbox.folder, 'redis.conf'), config);
  sandbox.start('redis', programs.redis, ['redis.conf']);
  await sandbox.listening(redisPort);
  const app = startApp(sandbox, 'bullmq', [port, redisPort]);
  await sandbox.listening(port);
  return new Driver(sandbox, { port, path: '/api/deliveryrequests', ...app });
}

export async function startRestate(sandbox: Sandbox): Promise<Driver> {
  const [port, nodePort, adminPort, appPort] = [await freePort(), await freePort(), await freePort(), await freePort()];
  // Tuned for a small machine: one partition, and nothing kept or counted that the saga does not need.
  const config = `
    node-name = "bench"
    listen-mode = "tcp"
    bind-ip = "127.0.0.1"
    advertised-host = "127.0.0.1"
    bind-port = ${nodePort}
    ingress.bind-port = ${port}
    admin.bind-port = ${adminPort}
    admin.disable-web-ui = true
    default-num-partitions = 1
    default-journal-retention = "0s"
    worker.invoker.concurrent-invocations-limit = 256
    log-filter = "error"
    disable-telemetry = true
    disable-prometheus = true
    rocksdb-disable-statistics = true
    rocksdb-perf-level = "disable"
  `;
  writeFileSync(join(sandbox.folder, 'restate.toml'), config);
  sandbox.start('restate', programs.restate, ['--no-logo', '--config-file', 'restate.toml'], { DO_NOT_TRACK: '1' });
  const app = startApp(sandbox, 'restate', [appPort]);
  await sandbox.listening(appPort);

  const registration = {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ uri: `http://127.0.0.1:${appPort}` }),
  };
  const register = () => fetch(`http://127.0.0.1:${adminPort}/deployments`, registration);
  const health = async () => (await fetch(`http://127.0.0.1:${port}/restate/health`)).text();
  await sandbox.until('Restate to register the service', async () => (await register()).ok);
  await sandbox.until('Restate to offer the service', async () => (await health()).includes('"bookings"'));
  // Requests go straight to Restate's ingress, which spares it a hop through Node.
  return new Driver(sandbox, { port, path: '/bookings/book/send', ...app });
}
