import { heartbeatSubject } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import type { Bus } from '../bus/bus.ts';

export const HEARTBEAT_EVERY_MS = 400;
export const LEASE_MS = 2000;
const TICK_MS = 100;

/** Sends the active copy's heartbeats. It must go on while a handler or a migration blocks the main thread. */
export interface Heartbeat {
  setBeating(isBeating: boolean): void;
}

/**
 * Says when the active copy has been silent for long enough to take over. It only decides when to try: the changelog's
 * fence decides who is active.
 */
export class Lease {
  #silentMs = 0;
  #hasHeard = false;
  #cancelTick = () => {};
  readonly #unsubscribe: () => void;

  constructor(bus: Bus, clock: Clock, service: string) {
    this.#unsubscribe = bus.subscribe(heartbeatSubject(service), () => {
      this.renew();
      this.#hasHeard = true;
    });
    // Time is counted in ticks, so that a pause of this process does not count as the other's silence.
    const tick = () => {
      this.#silentMs = bus.connected ? this.#silentMs + TICK_MS : 0;
      this.#cancelTick = clock.after(TICK_MS, tick);
    };
    this.#cancelTick = clock.after(TICK_MS, tick);
  }

  get hasExpired(): boolean {
    return this.#silentMs >= LEASE_MS;
  }

  /** Whether it is held by a copy whose heartbeat has been heard. */
  get isHeard(): boolean {
    return this.#hasHeard && !this.hasExpired;
  }

  renew(): void {
    this.#silentMs = 0;
  }

  close(): void {
    this.#unsubscribe();
    this.#cancelTick();
  }
}
