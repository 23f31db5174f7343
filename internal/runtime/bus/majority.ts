import { setTimeout as sleep } from 'node:timers/promises';
import type { StreamInfo } from '@nats-io/jetstream';
import type { NatsConnection, NodeConnectionOptions, Server } from '@nats-io/transport-node';
import { nanos } from '../../../streams/jetstream.ts';
import { REGISTRY } from '../../../streams/topology.ts';
import type { Log } from '../api/telemetry.ts';
import { openConnection } from './connect.ts';
import { hedged } from './hedged.ts';
import type { Wire } from './nats-message.ts';

const CHECK_INTERVAL = 1000;
const PATIENCE = 1000;
const LOOK_AGAIN = 100;
/** A follower answers its leader every second. */
const FOLLOWER_SILENCE = nanos(2500);
/** Longer than an election takes. */
const ELECTION = 12_000;
const NO_STREAM = 10059;

type Check = (through: NatsConnection) => Promise<boolean>;
type Answer = Partial<StreamInfo> & { error?: { err_code: number } };

/** A leader that is cut off goes on answering for many seconds, so it counts only while it hears from a majority. */
export function hasMajority(cluster: StreamInfo['cluster']): boolean {
  if (!cluster) return true;
  const { leader, replicas = [] } = cluster;
  const heard = replicas.filter(({ active }) => active < FOLLOWER_SILENCE);
  return Boolean(leader) && 2 * (heard.length + 1) > replicas.length + 1;
}

const showsMajority = ({ error, cluster }: Answer): boolean =>
  error ? error.err_code === NO_STREAM : hasMajority(cluster);

/**
 * Leaves a node that is frozen or has lost its peers, as soon as another is seen to work. While the whole cluster waits
 * for an election, the connection stays where it is. It does nothing on a single server.
 */
export class Majority {
  /** To connect with. They let this choose the next node. */
  readonly options: NodeConnectionOptions;
  readonly #given: NodeConnectionOptions;
  readonly #log: Log | undefined;
  #next: Server | undefined;

  constructor(options: NodeConnectionOptions, log: Log | undefined) {
    this.#given = options;
    this.#log = log;
    this.options = { ...options, reconnectToServer: (pool) => this.#takeNext(pool) };
  }

  /** Runs until the connection is closed. */
  async watch({ connection, api, names }: Wire): Promise<void> {
    const subject = `${api}.STREAM.INFO.${names.stream(REGISTRY)}`;
    const works: Check = (through) =>
      hedged(async () => through.request(subject, '', { timeout: PATIENCE }))
        .then((answer) => showsMajority(answer.json()))
        .catch(() => false);

    while (!connection.isClosed()) {
      await sleep(CHECK_INTERVAL, null, { ref: false });
      const node = connection.info;
      if (!node?.cluster || (await works(connection))) continue;
      const other = await this.#firstToWork(connection, works);
      if (!other || (await works(connection)) || connection.info?.server_id !== node.server_id) continue;
      this.#log?.warn({ node: node.server_name }, 'this node reaches no leader: moving to one that does');
      this.#next = other;
      await connection.reconnect().catch(() => {});
    }
  }

  /** Tries every other node through a connection of its own. Gives nothing if ours works first, or if none does. */
  async #firstToWork(ours: NatsConnection, works: Check): Promise<Server | undefined> {
    const current = ours.info?.server_id;
    const end = performance.now() + ELECTION;
    let over = false;

    async function untilWorking(connection: NatsConnection): Promise<void> {
      while (!(await works(connection))) {
        if (over || performance.now() > end || ours.isClosed()) throw new Error('it reaches no leader');
        await sleep(LOOK_AGAIN, null, { ref: false });
      }
    }
    const tryOut = async (server: Server): Promise<Server> => {
      const trial = await openConnection({ ...this.#given, servers: server.listen, reconnect: false });
      try {
        if (trial.info?.server_id === current) throw new Error('it is the same node');
        await untilWorking(trial);
        return server;
      } finally {
        void trial.close();
      }
    };

    const first = await Promise.any([untilWorking(ours), ...ours.getServers().map(tryOut)]).catch(() => {});
    over = true;
    return first ?? undefined;
  }

  #takeNext(pool: readonly Server[]): Server | null {
    const next = pool.find(({ listen }) => listen === this.#next?.listen);
    this.#next = undefined;
    return next ?? null;
  }
}
