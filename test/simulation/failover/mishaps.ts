// What befalls the copies of a replicated service.
import { BROKER_FAULTS } from '../../../internal/testing/broker-faults.ts';
import type { World } from '../../../internal/testing/world.ts';
import { changelogStream } from '../../../streams/topology.ts';
import type { Machine } from './machine.ts';

/** How likely each is at each chance that it gets, when it is at its most likely. */
export const LIKELIHOOD = {
  'kill before a commit': 0.04,
  'kill after a commit': 0.04,
  'full disk': 0.02,
  'kill before an append': 0.03,
  'kill after an append': 0.03,
  'lost append acknowledgement': 0.08,
  'late append': 0.04,
  'read from a node that is behind': 0.05,
};

function cutBrokersPower(world: World): boolean {
  const what = BROKER_FAULTS.lostTail(world);
  return what ? world.record.note('broker', what) : false;
}

/** These come at any moment. One that gives `false` could not happen just then. */
export const MISHAPS: Record<string, (machine: Machine) => unknown> = {
  kill: (machine) => machine.crash(),

  freeze: ({ process, failover }) => process!.freeze(failover.outage()),

  'cut-off': ({ process, failover }) => failover.world.cutOff(process!.bus, failover.outage()),

  'lost heartbeats'({ process, failover }) {
    const outage = failover.outage();
    process!.unheardUntil = failover.world.clock.now() + outage;
    failover.world.later(outage, () => {});
  },

  handover: (machine) => !machine.process!.isFrozen && machine.handOver(),

  snapshot: ({ process }) => Boolean(process!.host) && process!.term!.writer.requestSnapshot(),

  'power cut at the broker': ({ failover }) => cutBrokersPower(failover.world),

  /** The standbys come back first, and nothing on the broker tells them what they have missed. */
  'power cut while the other copies are down'(machine) {
    const { world, chance, machines, mayLoseData } = machine.failover;
    if (!mayLoseData) return false;
    const alone = chance.between(1000, 6000);
    for (const other of machines) if (other !== machine) other.stopFor(alone + 1);
    return world.later(alone, () => {
      if (world.faults.on && cutBrokersPower(world)) machine.stopFor(chance.between(10_000, 40_000));
    });
  },

  'lost changelog'({ failover: { world, name, mayLoseData } }) {
    if (!mayLoseData) return false;
    world.broker.deleteStream(changelogStream(name, {}).name);
    return world.afterLoss();
  },
};
