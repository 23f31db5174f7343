import type { BrokerPolicy } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import type { Reader } from '../api/context.ts';
import type { Service } from '../api/service.ts';
import type { Log, Tracer } from '../api/telemetry.ts';
import type { Bus } from '../bus/bus.ts';
import type { GateTable } from '../store/membership.ts';
import type { Store } from '../store/store.ts';
import type { Counters } from './counters.ts';
import type { LoopDetector } from './loop-detector.ts';

/** Under `--failover`, a commit counts only once the changelog has it, and only while this copy is the active one. */
export interface Replication {
  /**
   * Resolves when the changelog has every commit so far, and has shown that this copy was still active after the call.
   * Rejects with a `StoreFault` if it is not.
   */
  confirm(): Promise<void>;
  /** Sees only the commits that the changelog has. */
  readonly reader: Reader;
  /** Why commits are not being confirmed, if they are not. */
  readonly trouble: string | undefined;
}

/** What `Host` builds for one running service. Each part picks the fields that it needs. */
export interface Dependencies {
  readonly service: Service;
  readonly store: Store;
  readonly bus: Bus;
  readonly clock: Clock;
  readonly policy: BrokerPolicy;
  readonly log: Log;
  readonly tracer: Tracer | undefined;
  readonly replication?: Replication | undefined;
  readonly tally: Counters;
  readonly loops: LoopDetector;
  /** As far as this service knows. */
  gates: GateTable;
  /** Since when the service has been connected without an outage. */
  listeningSince: number;
  /** The broker's limit on a message, as last seen. */
  maxPayload: number;
}
