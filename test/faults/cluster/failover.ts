import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { peek, storePath } from '../../../internal/runtime/store/files.ts';
import { fleetOf } from '../../bench/load/city.ts';
import { Sandbox } from '../../bench/sandbox.ts';
import { repoPath } from '../../support/node.ts';
import { freePort } from '../../support/scratch.ts';
import { outboxIn } from '../../support/stores.ts';
import { httpClient, SERVICES, startCli } from '../../support/system.ts';
import { audit, complaints } from '../chaos/audit.ts';
import { freeze, type Network } from './network.ts';
import { NODES, type Nodes, startNodes } from './nodes.ts';
import { steadyTraffic } from './traffic.ts';

export interface Plan {
  network: Network;
  perSecond: number;
  /** Only kills the leader, and runs the services in one process. */
  short?: boolean;
  say?(line: string): void;
}

/** Books all along while nodes fail. Returns the audit's complaints, and the longest wait that each fault caused. */
export const failover = ({ network, perSecond, short, say = () => {} }: Plan) =>
  Sandbox.use(async (sandbox) => {
    const began = Date.now();
    const nodes = await startNodes(sandbox, network);
    const { url, headers, data } = await startServices(sandbox, network, nodes.url, short);
    await nodes.formed();
    const api = httpClient(url);
    await sandbox.until('the gateway', async () => (await api.http('GET', '/readyz')).status === 200, 60_000);
    const traffic = steadyTraffic(url, perSecond, headers);

    /** Resolves once a request that is yet to be made has been scheduled. */
    async function flowing() {
      const next = traffic.accepted.length + 1;
      const isBooked = async (id) =>
        id && ((await api.get(`/api/deliveries/${id}`, headers)).status ?? 'pending').match(/^(?!pending|unknown)/);
      await sandbox.until('bookings to flow', () => sleep(100).then(() => isBooked(traffic.accepted[next])), 90_000);
    }

    const steps = [];
    async function step(name: string, act: () => Promise<unknown>) {
      const from = Date.now();
      await act();
      await flowing();
      await nodes.whole();
      await flowing();
      steps.push({ name, from, to: Date.now() });
      say(`${name}: over after ${((Date.now() - from) / 1000).toFixed(1)} s`);
    }
    const restart = async (node: string, signal: NodeJS.Signals) => {
      await nodes.stop(node, signal);
      await flowing();
      nodes.start(node);
    };

    await flowing();
    say(`first booking ${((Date.now() - began) / 1000).toFixed(1)} s after everything was started at once`);
    await step('no fault', () => nodes.whole({ consumersToo: true }));
    await step('kill the leader', async () => restart(await nodes.leaderOf('DELIVERY'), 'SIGKILL'));
    for (const node of short ? [] : NODES) await step(`restart ${node}`, () => restart(node, 'SIGTERM'));
    for (const [name, cut] of short ? [] : Object.entries(cutsOf(network, nodes))) {
      await step(`leader: ${name}`, async () => {
        const leader = await nodes.leaderOf('DELIVERY');
        const mend = cut(leader);
        await flowing().finally(mend);
      });
    }
    if (!short) {
      await step("lose the leader's disk", async () => {
        const leader = await nodes.leaderOf('DELIVERY');
        await nodes.stop(leader, 'SIGKILL');
        nodes.destroyDisk(leader);
        await flowing();
        nodes.start(leader);
      });
    }

    const accepted = await traffic.stop();
    const findings = await audit(url, { accepted }, { headers });
    const waits = waitsIn(data);
    const pauses = steps.slice(1).map(({ name, from, to }) => ({
      name,
      ms: waits.reduce((most, { at, ms }) => (at >= from && at < to ? Math.max(most, ms) : most), 0),
    }));
    return { accepted: accepted.length, statuses: findings.statuses, complaints: complaints(findings), pauses };
  });

/** Each way of cutting a node off. They return how to mend it. */
function cutsOf({ cut }: Network, nodes: Nodes): Record<string, (node: string) => () => void> {
  if (!cut) return { freeze: (node) => freeze([nodes.pidOf(node)]) };
  return {
    'cut from its peers': (node) => cut([node], ['peers']),
    'cut from everything': (node) => cut([node], ['peers', 'clients']),
  };
}

async function startServices(sandbox: Sandbox, network: Network, natsUrl: string, together = false) {
  const data = join(sandbox.folder, 'data');
  const [host, port] = [network.host('gateway').address, await freePort()];
  const key = (await startCli(['keys', 'add', '--operator', '--data', data]).done).stdout.trim();
  writeFileSync(join(sandbox.folder, 'fleet.json'), JSON.stringify(fleetOf(960)));
  const flags = ['--data', data, '--fleet', 'fleet.json', '--replicas', '3', '--host', host, '--port', `${port}`];
  for (const names of together ? [SERVICES] : SERVICES.map((name) => [name])) {
    const [command, ...args] = [...network.host(names[0]).prefix, process.execPath, repoPath('dist/cmd/quadrille.js')];
    sandbox.start(names[0], command, [...args, 'run', ...names, ...flags], { NATS_URL: natsUrl });
  }
  return { url: `http://${host}:${port}`, headers: { authorization: `Bearer ${key}` }, data };
}

/** How long each booking took from being stored to being scheduled, by the services' own records. */
function waitsIn(data: string) {
  const times = (store: string, type: string) =>
    peek(storePath(data, store), (db) => outboxIn(db).filter((row) => row.type === type)) ?? [];
  const requested = new Map(times('ingestion', 'delivery.requested').map(({ key, time }) => [key, time]));
  return times('delivery', 'delivery.scheduled').map(({ key, time }) => ({
    at: requested.get(key),
    ms: time - requested.get(key),
  }));
}
