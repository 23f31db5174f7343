import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';

/** Services reach the nodes over `clients`, nodes reach each other over `peers`, and users reach gateways over `users`. */
const SUBNETS = { clients: '10.77.1', peers: '10.77.2', users: '10.77.3' };
export type Subnet = keyof typeof SUBNETS;

/** Where the processes of a cluster run live, and how they are cut off. */
export interface Network {
  /** A process's address in each subnet. `prefix` runs a command there. */
  host(name: string): { address: string; peerAddress: string; userAddress: string; prefix: string[] };
  /** In these subnets, leaves the processes in reach of each other and of nothing else. Returns how to mend that. */
  cut?(names: string[], subnets: Subnet[]): () => void;
}

export const loopback: Network = {
  host: () => ({ address: '127.0.0.1', peerAddress: '127.0.0.1', userAddress: '127.0.0.1', prefix: [] }),
};

/** Returns how to thaw them. */
export function freeze(pids: number[]): () => void {
  for (const pid of pids) process.kill(pid, 'SIGSTOP');
  return () => {
    for (const pid of pids) process.kill(pid, 'SIGCONT');
  };
}

/** Set for the second run of the program, to the id in the names of its namespaces. */
const INSIDE = 'CLUSTER_NAMESPACES';

/**
 * Gives each named process a network namespace, and joins them by a bridge for each subnet. The bridges have a namespace
 * too, so that the machine's own network is never touched. This program is run again in that one, and only there does
 * the call return.
 */
export async function enterNamespaces(names: string[]): Promise<Network> {
  const id = process.env[INSIDE] ?? `${process.pid}`;
  const spaces = namespaces(id, names);
  if (process.env[INSIDE]) return spaces;
  try {
    spaces.create();
    const [command, ...args] = [...spaces.host('hub').prefix, process.execPath, ...process.execArgv];
    const env = { ...process.env, [INSIDE]: id };
    const run = spawn(command, [...args, ...process.argv.slice(1)], { stdio: 'inherit', env });
    for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => run.kill(signal));
    process.exitCode = (await once(run, 'exit'))[0] ?? 1;
  } finally {
    spaces.remove();
  }
  process.exit();
}

const ip = (options: string[], commands: string[]) =>
  execFileSync('ip', [...options, '-batch', '-'], { input: commands.join('\n') });

function namespaces(id: string, names: string[]) {
  const spaceOf = (name: string) => `quadrille-${id}-${name}`;
  const inSpace = (name: string, commands: string[]) => ip(['-n', spaceOf(name)], commands);
  const addressOf = (name: string, subnet: Subnet) => `${SUBNETS[subnet]}.${names.indexOf(name) + 10}`;
  const plug = (name: string, subnet: Subnet) => `${subnet}${names.indexOf(name)}`;
  const made: string[] = [];

  return {
    host: (name: string) => ({
      address: addressOf(name, 'clients'),
      peerAddress: addressOf(name, 'peers'),
      userAddress: addressOf(name, 'users'),
      prefix: ['ip', 'netns', 'exec', spaceOf(name)],
    }),
    // Moving the cables to another bridge drops packets in silence, as a real partition does.
    cut(group: string[], subnets: Subnet[]) {
      const move = (suffix: string) => {
        const plugsIn = (subnet: Subnet) =>
          group.map((name) => `link set ${plug(name, subnet)} master ${subnet}${suffix}`);
        inSpace('hub', subnets.flatMap(plugsIn));
      };
      move('-cut');
      return () => move('');
    },
    create() {
      for (const name of ['hub', ...names]) {
        ip([], [`netns add ${spaceOf(name)}`]);
        made.push(spaceOf(name));
        inSpace(name, ['link set lo up']);
      }
      for (const subnet of Object.keys(SUBNETS) as Subnet[]) {
        inSpace('hub', [
          // Without an address of its own, a bridge takes one of its cables', and so changes it at a cut.
          `link add ${subnet} up address 02:00:00:00:00:01 type bridge`,
          `link add ${subnet}-cut up type bridge`,
          `address add ${SUBNETS[subnet]}.1/24 dev ${subnet}`,
          ...names.map(
            (name) =>
              `link add ${plug(name, subnet)} up master ${subnet} type veth peer ${subnet} netns ${spaceOf(name)}`,
          ),
        ]);
        for (const name of names) {
          inSpace(name, [`address add ${addressOf(name, subnet)}/24 dev ${subnet}`, `link set ${subnet} up`]);
        }
      }
    },
    remove() {
      for (const space of made.splice(0)) ip([], [`netns delete ${space}`]);
    },
  };
}
