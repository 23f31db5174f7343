import type { NatsBus } from '../runtime/bus/nats-bus.ts';
import type { Host } from '../runtime/host.ts';
import type { ServiceStatus } from '../runtime/operations.ts';

/** What `quadrille up --idle` must watch on behalf of a unit that it has stopped. */
export interface Rest {
  /** Subjects whose messages wait in a stream, with the consumer that holds each. */
  consumers: { subject: string; stream: string; name: string }[];
  /** Subjects whose messages must be held, and handed over once it is awake. */
  calls: string[];
  status?: ServiceStatus;
}

/** Something that `quadrille run` runs: a service, the gateway or the simulator. */
export interface Unit {
  readonly name: string;
  readonly bus: NatsBus;
  readonly host?: Host;
  /** Resolves once it is at work, with its address if it has one. */
  readonly ready: Promise<string | undefined>;
  /** Rejects if it cannot go on. */
  readonly failed: Promise<never>;
  stop(): Promise<void>;
  /** Whether it has had nothing to do for this long. Absent if it never rests. */
  isIdle?(duration: number): boolean;
  rest?(): Rest;
}

/** Turns promises that may reject into one that only ever rejects. */
export const firstFailure = (...promises: Promise<unknown>[]): Promise<never> =>
  Promise.all(promises).then(() => new Promise(() => {}));

/** What a process tells `quadrille up`, which answers `idle` with "sleep". */
export type Report = { ready: string | null } | { idle: Rest[] } | { asleep: Rest[] } | { refused: string };

/** Set by `quadrille up` for a process that it wakes. */
export const WOKEN = 'QUADRILLE_WOKEN';
