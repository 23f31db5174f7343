import type { ChildProcess } from 'node:child_process';
import { appendFileSync, cpSync, existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { NatsBus } from '../../../../internal/runtime/bus/nats-bus.ts';
import { readCopies } from '../../../../internal/runtime/replication/copies.ts';
import { storePath } from '../../../../internal/runtime/store/files.ts';
import { fleetOf } from '../../../bench/load/city.ts';
import type { Sandbox } from '../../../bench/sandbox.ts';
import { repoPath } from '../../../support/node.ts';
import { freePort } from '../../../support/scratch.ts';
import { SERVICES, startCli } from '../../../support/system.ts';
import type { Network } from '../../cluster/network.ts';
import { NODES, startNodes } from '../../cluster/nodes.ts';

export const COPIED = [...SERVICES, 'witness'];
const PATIENCE = 90_000;

/** A host goes by the name of its broker node. Each has four of the twelve copies. */
const COPIES = COPIED.flatMap((service, i) =>
  [i, i + 1].map((place) => NODES[place % NODES.length]).map((host) => ({ name: `${service}.${host}`, service, host })),
);

export const PROCESSES = [...NODES, ...COPIES.map(({ name }) => name)];

export type Hosts = Awaited<ReturnType<typeof startHosts>>;

/** Three hosts, each with a broker node, a data folder and copies of services. A process that ends unasked fails the run. */
export async function startHosts(sandbox: Sandbox, network: Network, drones: number) {
  const inSandbox = (name: string) => join(sandbox.folder, name);
  const dataOf = (host: string) => inSandbox(`${host}-data`);
  const note = (line: string) => {
    if (existsSync(sandbox.folder)) appendFileSync(inSandbox('output.log'), `${new Date().toISOString()} ${line}\n`);
  };
  const nodes = await startNodes(sandbox, network);
  const copies = await Promise.all(
    COPIES.map(async (copy) => ({ ...copy, ...network.host(copy.name), port: await freePort() })),
  );
  const running = new Map<string, ChildProcess>();
  const pidOf = (name: string) => running.get(name)?.pid ?? nodes.pidOf(name);
  const urlOf = ({ userAddress, port }: (typeof copies)[0]) => `http://${userAddress}:${port}`;
  const key = (await startCli(['keys', 'add', '--operator', '--data', inSandbox('keys')]).done).stdout.trim();
  writeFileSync(inSandbox('fleet.json'), JSON.stringify(fleetOf(drones)));

  function start(name: string): void {
    const copy = copies.find((one) => one.name === name);
    if (!copy) nodes.start(name);
    else {
      const { service, host, prefix, userAddress, port } = copy;
      if (!existsSync(dataOf(host))) cpSync(inSandbox('keys'), dataOf(host), { recursive: true });
      const [command, ...args] = [
        ...[...prefix, process.execPath, repoPath('dist/cmd/quadrille.js')],
        ...['run', service === 'witness' ? repoPath('test/faults/fixtures/witness.mjs') : service],
        ...['--failover', '--replicas', '3', '--data', dataOf(host), '--fleet', 'fleet.json'],
        ...['--host', userAddress, service === 'gateway' ? '--port' : '--probe-port', `${port}`],
      ];
      running.set(name, sandbox.start(name, command, args, { NATS_URL: nodes.url, WITNESS_CALLS: 'calls' }));
    }
    note(`${name} is process ${pidOf(name)}`);
  }

  function stop(name: string, signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    if (NODES.includes(name)) return nodes.stop(name, signal);
    if (signal === 'SIGKILL') running.get(name)?.kill(signal);
    return sandbox.stop(name);
  }

  await nodes.formed();
  for (const { name } of copies) start(name);
  const bus = new NatsBus({ name: 'chaos', env: { NATS_URL: nodes.url } });
  sandbox.beforeClose(() => {
    void bus.close();
    for (const name of PROCESSES) void stop(name, 'SIGKILL');
  });
  await bus.connect();
  const roles = new Map<string, { active: string; standby: string }>();

  async function readRoles() {
    await sleep(100);
    const records = await readCopies(bus);
    return (name: string, role: string) => records.some((record) => record.pid === pidOf(name) && record.role === role);
  }

  async function checkCopies(): Promise<boolean> {
    const inRole = await readRoles();
    for (const copy of copies) {
      const response = await fetch(`${urlOf(copy)}/readyz`, { signal: AbortSignal.timeout(1000) });
      const reason = await response.text();
      if (!response.ok) throw new Error(`${copy.name} is not ready: ${reason}`);
    }
    for (const service of COPIED) {
      const names = copies.filter((copy) => copy.service === service).map(({ name }) => name);
      const [active, standby] = ['active', 'standby'].map((role) => names.find((name) => inRole(name, role)));
      if (!active || !standby) throw new Error(`${service} lacks an active copy or a standby`);
      roles.set(service, { active, standby });
    }
    return true;
  }

  return {
    network,
    gateways: copies.filter(({ service }) => service === 'gateway').map(urlOf),
    headers: { authorization: `Bearer ${key}` },
    callsFile: inSandbox('calls'),
    logFile: inSandbox('output.log'),
    note,
    start,
    stop,
    pidOf,
    /** The node first, and then the copies. */
    processesOn: (host: string) => [host, ...copies.filter((copy) => copy.host === host).map(({ name }) => name)],
    /** As they were when the system was last whole. */
    copiesOf: (service: string) => roles.get(service),
    storeOf(name: string): string {
      const { service, host } = copies.find((copy) => copy.name === name);
      return storePath(dataOf(host), service === 'gateway' ? 'ingestion' : service);
    },
    destroyDisk(host: string): void {
      nodes.destroyDisk(host);
      rmSync(dataOf(host), { recursive: true });
    },
    /** Resolves once a standby has taken over from each of these that was an active copy. */
    async takenOverFrom(names: string[]): Promise<void> {
      for (const { active, standby } of roles.values()) {
        if (!names.includes(active)) continue;
        await sandbox.until(`${standby} to take over`, async () => (await readRoles())(standby, 'active'), PATIENCE);
      }
    },
    /** Resolves once each stream is on three nodes, and each service has an active copy and a standby, both ready. */
    async whole(): Promise<void> {
      await nodes.whole();
      await sandbox.until('two ready copies of each service', checkCopies, PATIENCE);
    },
  };
}
