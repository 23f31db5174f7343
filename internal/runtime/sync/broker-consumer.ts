import type { ConsumerDefinition } from '../../../streams/topology.ts';
import type { Bus, ConsumerState, StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';

/** A consumer's leader answers well within this. It grows by half with each try, in case the cluster is slow. */
const LEADER_TIMEOUT = 600;
const TRIES = 6;
const LOOK_AGAIN = 100;

export const NO_LEADER = Symbol('no leader');

/**
 * Finds, removes and creates one consumer. In a cluster it never waits for an election, which takes many seconds and may
 * not end at all. The store knows all that the consumer does, so making another is quicker.
 */
export function brokerConsumer(bus: Bus, session: Session, wanted: ConsumerDefinition, { lagging = [] }: StreamState) {
  const { stream, name } = wanted;
  const look = () => session.guard(bus.consumer(stream, name));
  const within = <T>(timeout: number, request: Promise<T>): Promise<T | typeof NO_LEADER> =>
    bus.server?.clustered
      ? Promise.race([request, session.sleep(timeout).then((): typeof NO_LEADER => NO_LEADER)])
      : request;

  /** A node that has just come back delivers nothing until its copy of the stream has caught up. */
  const isWellLed = ({ leader = '' }: ConsumerState) => !lagging.includes(leader);

  /** A cluster answers with an error for a consumer that has been without a leader for a while. */
  const find = (timeout = LEADER_TIMEOUT) =>
    within(timeout, look()).catch((error): typeof NO_LEADER => {
      if (session.ended || !bus.server?.clustered) throw error;
      return NO_LEADER;
    });

  /** A cluster drops the request during an election, and may not answer it for a consumer that has no leader. */
  async function remove(): Promise<void> {
    for (let tries = 1; ; tries++) {
      const deleting = session.guard(bus.deleteConsumer(stream, name));
      if (tries === TRIES) return deleting;
      if ((await within(LOOK_AGAIN * tries, deleting)) !== NO_LEADER || !(await find(LOOK_AGAIN * tries))) return;
    }
  }

  /** A cluster picks the first leader at random, and may pick a node that has just died or come back. */
  async function create(startSeq: number): Promise<ConsumerState | undefined> {
    for (let tries = 1; ; tries++) {
      const creating = session.guard(bus.createConsumer(wanted, startSeq)).then(look);
      if (tries === TRIES) return creating;
      const made = await within(LEADER_TIMEOUT * 1.5 ** (tries - 1), creating);
      if (made !== NO_LEADER && (!made || isWellLed(made))) return made;
      await remove();
    }
  }

  return { find, isWellLed, remove, create };
}
