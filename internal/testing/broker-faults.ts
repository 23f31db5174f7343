import { REGISTRY, streamOf } from '../../streams/topology.ts';
import type { Outgoing } from '../runtime/bus/bus.ts';
import type { Environment } from './environment.ts';
import type { Fault } from './faults.ts';

/** Each is set off by a message being stored, and says what it has done. */
export const BROKER_FAULTS = {
  duplicate({ broker }, { subject, body }) {
    if (streamOf(subject) === REGISTRY) return undefined;
    broker.store({ subject, body });
    return `stores a ${subject} again`;
  },

  disconnect(world) {
    const [name, bus] = world.faults.chance.pick([...world.clients]);
    world.cutOff(bus, world.faults.outage());
    return `loses its connection to ${name}`;
  },

  lostTail(world) {
    if (world.settings.mayLoseData?.() === false) return undefined;
    const { broker } = world;
    const { chance } = world.faults;
    const outage = world.faults.outage();
    world.stopBroker(outage);
    const losses = [...broker.streams].map(([name, stream]) => {
      const before = stream.lastSeq;
      if (stream.definition.inMemory) {
        stream.loseTail(before);
        return `${name} empty`;
      }
      if (name !== REGISTRY && before > 2 && chance.happens(0.2)) {
        const first = chance.between(2, before - 1);
        const last = chance.between(first, before - 1);
        stream.lose(first, last);
        return `${name} lacking ${first} to ${last}`;
      }
      if (chance.happens(0.8)) stream.loseTail(chance.upTo(before));
      // Older servers leave a consumer past the end, newer ones take it back, and any may forget its latest acks.
      for (const consumer of broker.consumersOf(name)) {
        if (chance.happens(0.4)) consumer.rewind(chance.pick([stream.lastSeq, chance.between(0, before)]));
      }
      return `${name} at ${stream.lastSeq} of ${before}`;
    });
    world.afterLoss();
    return `stops for ${outage} ms, and comes back with ${losses.join(', ')}`;
  },

  lostConsumer({ broker, faults }) {
    if (broker.consumers.size === 0) return undefined;
    const { stream, name } = faults.chance.pick([...broker.consumers.values()]).definition;
    broker.deleteConsumer(stream, name);
    return `loses the consumer ${name}`;
  },

  lostStream(world, { subject }) {
    if (world.settings.mayLoseData?.() === false) return undefined;
    const { broker, faults } = world;
    const names = faults.chance.happens(0.3) ? [...broker.streams.keys()] : [streamOf(subject)];
    for (const name of names) broker.deleteStream(name);
    world.afterLoss();
    return `loses ${names.join(', ')}`;
  },
} satisfies { [Name in Fault]?: (world: Environment, message: Outgoing) => string | undefined };

const NAMES = Object.keys(BROKER_FAULTS) as (keyof typeof BROKER_FAULTS)[];

export function injectBrokerFaults(world: Environment, message: Outgoing): void {
  for (const name of NAMES) {
    if (!world.faults.strikes(name)) continue;
    const { losses } = world;
    world.later(world.faults.chance.upTo(5000) - 1, () => {
      // A duplicate is a publisher's second try, and a publisher first makes good what has been lost.
      if (name === 'duplicate' && world.losses > losses) return;
      const what = world.faults.on && BROKER_FAULTS[name](world, message);
      if (what) world.record.note('broker', what);
    });
  }
}
