import { freeze } from '../../cluster/network.ts';
import { NODES } from '../../cluster/nodes.ts';
import { seeded } from '../chance.ts';
import { COPIED, type Hosts } from './hosts.ts';

type Mend = () => unknown;
type Harm = (hosts: Hosts, names: string[]) => Mend | Promise<Mend>;

export interface HostFault {
  kind: string;
  /** The service or the host. */
  target: string;
  /** The processes that it is to strike. */
  aim(hosts: Hosts): string[];
  /** Gives how to bring them back. */
  strike: Harm;
}

const end =
  (signal: 'SIGKILL' | 'SIGTERM'): Harm =>
  async (hosts, names) => {
    await Promise.all(names.map((name) => hosts.stop(name, signal)));
    return () => names.forEach(hosts.start);
  };
const kill = end('SIGKILL');
const pause: Harm = (hosts, names) => freeze(names.map(hosts.pidOf));
/** Users still reach a gateway that is cut off, so that it has the chance to accept what it cannot keep. */
const cutOff: Harm = ({ network }, names) => network.cut(names, ['clients', 'peers']);
const cutFromPeers: Harm = ({ network }, names) => network.cut(names, ['peers']);

/** A host that loses power closes no connection, so its cables are pulled first. */
const powerOff: Harm = async (hosts, names) => {
  const plugIn = hosts.network.cut?.(names, ['clients', 'peers', 'users']);
  const restart = await kill(hosts, names);
  return () => {
    plugIn?.();
    restart();
  };
};

const destroy: Harm = async (hosts, names) => {
  const powerOn = await powerOff(hosts, names);
  hosts.destroyDisk(names[0]);
  return powerOn;
};

/** The node stops last, as it does when a machine shuts down. */
const shutDown: Harm = async (hosts, [node, ...copies]) => {
  for (const names of [copies, [node]]) await end('SIGTERM')(hosts, names);
  return () => [node, ...copies].forEach(hosts.start);
};

/** Replaces the standby and then the active copy, as a deploy does. */
const roll: Harm = async (hosts, [standby, active]) => {
  (await end('SIGTERM')(hosts, [standby]))();
  await hosts.whole();
  return end('SIGTERM')(hosts, [active]);
};

const active = (hosts: Hosts, service: string) => [hosts.copiesOf(service).active];
const standby = (hosts: Hosts, service: string) => [hosts.copiesOf(service).standby];
const both = (hosts: Hosts, service: string) => [...standby(hosts, service), ...active(hosts, service)];
const node = (_: Hosts, host: string) => [host];
const all = (hosts: Hosts, host: string) => hosts.processesOn(host);

/** Each kind: how often it comes in 25 faults, its possible targets, a target's processes, and what is done to them. */
const KINDS = {
  'copy: kill the active one': [5, COPIED, active, kill],
  'copy: freeze the active one': [4, COPIED, active, pause],
  'copy: cut off the active one': [3, COPIED, active, cutOff],
  'copy: kill the standby': [1, COPIED, standby, kill],
  'copy: rolling restart': [2, COPIED, both, roll],
  'node: kill': [1, NODES, node, kill],
  'node: freeze': [1, NODES, node, pause],
  'node: cut from its peers': [1, NODES, node, cutFromPeers],
  'host: shut down': [1, NODES, all, shutDown],
  'host: power off': [1, NODES, all, powerOff],
  'host: freeze': [1, NODES, all, pause],
  'host: cut off': [2, NODES, all, cutOff],
  'host: destroy its disk': [2, NODES, all, destroy],
} as const;

export function hostFault(kind: keyof typeof KINDS, target: string): HostFault {
  const [, , processesOf, harm] = KINDS[kind];
  return { kind, target, aim: (hosts) => processesOf(hosts, target), strike: harm };
}

/** The same seed gives the same faults in the same order. `only` keeps the kinds whose name matches. */
export function planHostFaults(seed: number, count: number, only = /./): HostFault[] {
  const { pick, deal } = seeded(seed);
  const deck = Object.entries(KINDS)
    .filter(([kind]) => only.test(kind))
    .flatMap(([kind, [times, targets]]) => Array(times).fill(() => hostFault(kind, pick(targets))));
  if (deck.length === 0) throw new Error(`No kind of fault matches. There are:\n${Object.keys(KINDS).join('\n')}`);
  return deal(deck, count);
}
