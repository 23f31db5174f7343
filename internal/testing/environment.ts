import type { BrokerPolicy } from '../../streams/topology.ts';
import type { ExpectedGates } from '../runtime/sync/gate-membership.ts';
import type { SimulatedClock } from './clock.ts';
import type { SimulatedDatabase } from './database.ts';
import type { Faults } from './faults.ts';
import type { SimulatedBroker } from './jetstream/broker.ts';
import type { SimulatedBus } from './jetstream/bus.ts';
import type { RunRecord } from './record.ts';

export interface WorldSettings extends BrokerPolicy {
  seed: number;
  faults: boolean;
  start: number;
  checkpointEvery: number;
  expected?: readonly string[];
  expectedGates?: ExpectedGates;
  openDatabase?(service: string): SimulatedDatabase;
  /** Whether the broker may lose messages just now. It always may if this is absent. */
  mayLoseData?(): boolean;
}

/** The simulated world, as its processes and its faults see it. */
export interface Environment {
  readonly settings: WorldSettings;
  readonly clock: SimulatedClock;
  readonly faults: Faults;
  readonly broker: SimulatedBroker;
  readonly record: RunRecord;
  readonly clients: ReadonlyMap<string, SimulatedBus>;
  readonly losses: number;
  connect(client: string, bus?: SimulatedBus): SimulatedBus;
  cutOff(bus: SimulatedBus, milliseconds: number): void;
  stopBroker(milliseconds: number): void;
  later(milliseconds: number, act: () => void): void;
  afterLoss(): void;
}
