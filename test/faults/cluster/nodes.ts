import type { ChildProcess } from 'node:child_process';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formed, nodeConfig } from '../../../internal/platform/broker/cluster.ts';
import { nodeName } from '../../../internal/platform/broker/identity.ts';
import { findBroker } from '../../../internal/platform/broker/locate.ts';
import type { Sandbox } from '../../bench/sandbox.ts';
import { folderWith } from '../../support/files.ts';
import { freePort } from '../../support/scratch.ts';
import type { Network } from './network.ts';

export const NODES = [0, 1, 2].map(nodeName);

/** As docs/deploying.md advises for nodes on several machines. */
const ROUTE_PINGS = { ping_interval: '1s', ping_max: 3 };

export type Nodes = Awaited<ReturnType<typeof startNodes>>;

/** Three nodes that a run can stop and start one by one, watched through their monitoring ports. */
export async function startNodes(sandbox: Sandbox, network: Network) {
  const binary = await findBroker();
  const nodes = await Promise.all(
    NODES.map(async (name) => {
      const [port, peerPort, monitorPort] = [await freePort(), await freePort(), await freePort()];
      return { name, ...network.host(name), port, peerPort, monitorPort };
    }),
  );
  const routes = nodes.map(({ peerAddress, peerPort }) => `${peerAddress}:${peerPort}`);
  const urls = nodes.map(({ address, port }) => `nats://${address}:${port}`);
  const processes = new Map<string, ChildProcess>();

  function start(name: string) {
    const index = NODES.indexOf(name);
    const { prefix, address, port, monitorPort } = nodes[index];
    const flags = ['--jetstream', '--store_dir', name, '--addr', address, '-p', `${port}`, '-m', `${monitorPort}`];
    const settings = nodeConfig(index, routes, 'secret');
    Object.assign(settings.cluster, ROUTE_PINGS);
    const config = join(folderWith({ 'nats.conf': JSON.stringify(settings) }), 'nats.conf');
    const [command, ...args] = [...prefix, binary, ...flags, '--config', config];
    processes.set(name, sandbox.start(name, command, args));
  }

  function stop(name: string, signal: NodeJS.Signals) {
    if (signal !== 'SIGTERM') processes.get(name)?.kill(signal);
    return sandbox.stop(name);
  }

  /** Every stream, or consumer too, as the node that leads it sees it. */
  async function groups(consumersToo = false) {
    const views = nodes.map(async ({ name, address, monitorPort }) => {
      const url = `http://${address}:${monitorPort}/jsz?streams=true&consumers=${consumersToo}`;
      const report = await (await fetch(url, { signal: AbortSignal.timeout(2000) })).json();
      const streams = report.account_details.flatMap((account) => account.stream_detail ?? []);
      return [...streams, ...streams.flatMap((stream) => stream.consumer_detail ?? [])].map((group) => ({
        node: name,
        ...group.cluster,
        name: group.name,
      }));
    });
    const all = (await Promise.all(views)).flat();
    return [...new Set(all.map(({ name }) => name))].map(
      (name) => all.find((view) => view.name === name && view.leader === view.node) ?? { name },
    );
  }

  NODES.forEach(start);
  return {
    url: urls.join(','),
    start,
    pidOf: (name: string) => processes.get(name)?.pid as number,
    stop,
    destroyDisk: (name: string) => rmSync(join(sandbox.folder, name), { recursive: true }),
    formed: () =>
      formed(urls, async () => {
        for (const name of NODES) await stop(name, 'SIGKILL');
        NODES.forEach(start);
      }),
    leaderOf: async (stream: string): Promise<string> => (await groups()).find(({ name }) => name === stream).leader,
    /**
     * Resolves once every stream has a leader and two followers in touch with it. On nats-server 2.9 a consumer made
     * while a node was away may never get its third copy, and the services must bear that.
     */
    whole: ({ consumersToo = false } = {}) =>
      sandbox.until(
        'three copies of everything',
        async () => {
          await sleep(100);
          const all = await groups(consumersToo);
          const short = all.filter(({ replicas = [] }) => replicas.filter(isInTouch).length < 2);
          if (short.length > 0) throw new Error(JSON.stringify(short));
          return all.length > 0;
        },
        90_000,
      ),
  };
}

const isInTouch = ({ current, offline }) => current && !offline;
