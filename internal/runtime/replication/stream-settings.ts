import type { StreamSettings } from '../../../streams/topology.ts';
import type { Bus } from '../bus/bus.ts';

/** The fewest copies of a stream that survive the loss of a node. */
const CLUSTER_REPLICAS = 3;

/** The streams' settings under failover, from those that the installation knows and those that a process was given. */
export function failoverSettings(bus: Bus, known: StreamSettings, given: StreamSettings): StreamSettings {
  const replicas = bus.server?.clustered ? Math.max(known.replicas ?? 0, CLUSTER_REPLICAS) : undefined;
  return { replicas: given.replicas ?? replicas, maxBytes: given.maxBytes ?? known.maxBytes };
}
