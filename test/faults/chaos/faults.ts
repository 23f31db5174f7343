import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'nats';
import { REGISTRY } from '../../../streams/topology.ts';
import { until } from '../../support/wait.ts';
import { seeded } from './chance.ts';
import { cutTail, deleteStore, emptyConsumers } from './damage.ts';
import type { Stage } from './stage.ts';
import { PROCESSES } from './stage.ts';

export interface Fault {
  name: string;
  /** Resolves once whatever it struck is running again, though not yet recovered. */
  strike(stage: Stage): Promise<unknown>;
}

/** Longer than the runtime waits for the broker, or the broker for an ack. */
const LONG_FREEZE = 6000;
const FALLING_BEHIND = 400;

/** The same seed gives the same faults in the same order. When they land is up to the machine. */
export function planFaults(seed: number, count: number): Fault[] {
  const { chance, pick, deal } = seeded(seed);
  const pause = () => Math.round(chance() < 0.1 ? LONG_FREEZE : 100 + 900 * chance());

  const kill = (name = pick(PROCESSES)) => ({
    name: `kill ${name}`,
    strike: (stage) => stage.restart(name, 'SIGKILL'),
  });
  const stop = (name = pick(PROCESSES)) => ({
    name: `stop ${name}`,
    strike: (stage) => stage.restart(name, 'SIGTERM'),
  });
  const freeze = (name = pick([...PROCESSES, 'broker']), milliseconds = pause()) => ({
    name: `freeze ${name} for ${milliseconds} ms`,
    async strike(stage) {
      stage.signal(name, 'SIGSTOP');
      await sleep(milliseconds);
      stage.signal(name, 'SIGCONT');
    },
  });
  const cut = (share = chance() / 2) =>
    crashBroker(`cut ${Math.round(100 * share)}% off its last block`, (dir) => cutTail(dir, 'DELIVERY', share));
  const powerCut = (tail = cut()) => ({
    name: `kill every process, ${tail.name}`,
    strike: (stage) => Promise.all([tail.strike(stage), ...PROCESSES.map((name) => stage.restart(name, 'SIGKILL'))]),
  });
  // Losing what everyone has read proves nothing, so a reader is first made to fall behind.
  const unread = (loss: Fault, reader = pick(['package', 'drone', 'delivery'])) => ({
    name: `kill ${reader}, then ${loss.name}`,
    strike: (stage) => stage.restart(reader, 'SIGKILL', () => sleep(FALLING_BEHIND).then(() => loss.strike(stage))),
  });
  const deleteConsumer = (which = chance()) =>
    operate('delete a consumer', async ({ consumers }) => {
      const all = await consumers.list('DELIVERY').next();
      await consumers.delete('DELIVERY', all[Math.floor(which * all.length)].name);
    });

  const deck: (() => Fault)[] = [
    ...Array(8).fill(kill),
    ...Array(5).fill(freeze),
    ...Array(3).fill(() => unread(cut())),
    stop,
    powerCut,
    deleteConsumer,
    () => crashBroker('leave its store alone', () => {}),
    () => crashBroker('halve its last block but one', (dir) => cutTail(dir, 'DELIVERY', 0.5, 1)),
    () => crashBroker("empty its consumers' state", (dir) => emptyConsumers(dir, 'DELIVERY')),
    () => crashBroker("cut its registry's tail", (dir) => cutTail(dir, REGISTRY, 0.3)),
    () => unread(crashBroker('delete its store', deleteStore)),
    () => operate('delete the stream', ({ streams }) => streams.delete('DELIVERY')),
    () => unread(operate('purge the stream', ({ streams }) => streams.purge('DELIVERY'))),
  ];
  return deal(deck, count);
}

const crashBroker = (name: string, damage: (storeDir: string) => unknown): Fault => ({
  name: `kill the broker and ${name}`,
  async strike({ broker }) {
    await broker.kill();
    damage(broker.storeDir);
    await broker.start();
  },
});

/** Tries until it lands: what it aims at may still be missing after the fault before. */
const operate = (name: string, act: (manager) => Promise<unknown>): Fault => ({
  name,
  async strike({ broker }) {
    const connection = await connect({ servers: broker.url });
    const manager = await connection.jetstreamManager({ checkAPI: false });
    await until(() => act(manager).then(() => true), `the chance to ${name}`, 60_000).finally(() => connection.close());
  },
});
