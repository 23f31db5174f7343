import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import type { Host } from '../../runtime/host.ts';
import type { ServiceCopy } from '../../runtime/replication/service-copy.ts';
import type { WakeConditions } from './supervision.ts';

/** Something that `quadrille run` runs: a service, the gateway or a worker. */
export interface Unit {
  readonly name: string;
  readonly bus: NatsBus;
  /** Under `--failover` it is absent while the copy stands by, and is another at each takeover. */
  readonly host?: Host | undefined;
  /** Only under `--failover`. */
  readonly copy?: ServiceCopy | undefined;
  /** Why a gateway under `--failover` is not ready, if it is not. */
  trouble?(): string | undefined;
  /** Resolves once it has started, with its address if it has one. */
  readonly ready: Promise<string | undefined>;
  /** Rejects if it cannot go on. */
  readonly failed: Promise<never>;
  stop(): Promise<void>;
  /** Whether it has had nothing to do for this long. Absent if `--idle` never stops it. */
  isIdle?(duration: number): boolean | Promise<boolean>;
  wakeConditions?(): WakeConditions;
}

/** Turns promises that may reject into one that only ever rejects. */
export const firstFailure = (...promises: Promise<unknown>[]): Promise<never> =>
  Promise.all(promises).then(() => new Promise(() => {}));
