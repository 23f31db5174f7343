import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

/** The flags that make a nats-server one node of a cluster. `routes` holds each node's `host:port` for its peers. */
export const nodeFlags = (index: number, routes: string[]): string[] => [
  ...['--server_name', nodeName(index), '--cluster_name', 'quadrille'],
  ...['--cluster', `nats://${routes[index]}`],
  ...['--routes', routes.flatMap((route, i) => (i === index ? [] : `nats://${route}`)).join(',')],
];

/** JetStream knows its peers by name, so their ports may differ from one run to the next. */
export const nodeName = (index: number): string => `node-${index + 1}`;

export async function unusedPorts(count: number): Promise<number[]> {
  const holders = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(holders.map((holder) => once(holder, 'listening')));
  const ports = holders.map((holder) => (holder.address() as AddressInfo).port);
  await Promise.all(holders.map((holder) => once(holder.close(), 'close')));
  return ports;
}
