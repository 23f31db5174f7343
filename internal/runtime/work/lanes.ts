import type { Clock } from '../clock.ts';

/** Resolves when the work has ended: to nothing, or to why it could not reach the other side. */
export type LaneWork = () => Promise<string | undefined>;

interface Lane {
  readonly concurrency: number;
  readonly waiting: LaneWork[];
  running: number;
  readonly openedAt: number;
  ended: number;
  /** When the work that was last turned away is due back. */
  bookedUntil: number;
  /** Why the attempt that ended last failed, if it did. */
  failure?: string | undefined;
  pause?: { reason: string; since: number; probes: number; cancelWait?: (() => void) | undefined } | undefined;
}

const LONGEST_PROBE_DELAY = 5000;

/** Queues that never wait for each other. A lane whose other side is unreachable probes it with one piece of work. */
export class Lanes {
  readonly #clock: Clock;
  readonly #lanes = new Map<string, Lane>();
  readonly #running = new Set<Promise<void>>();
  #closed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  lengthOf(name: string): number {
    return this.#lanes.get(name)?.waiting.length ?? 0;
  }

  failureOf(name: string): string | undefined {
    return this.#lanes.get(name)?.failure;
  }

  noteOutcome(name: string, failure: string | undefined): void {
    const lane = this.#lanes.get(name);
    if (!lane) return;
    lane.failure = failure;
    lane.ended++;
  }

  /** For work that is turned away: in how long its turn comes, at the lane's pace so far. Infinite if it has none. */
  nextTurnIn(name: string): number {
    const lane = this.#lanes.get(name);
    if (!lane || lane.ended < lane.concurrency) return Number.POSITIVE_INFINITY;
    const now = this.#clock.now();
    const pace = (now - lane.openedAt) / lane.ended;
    lane.bookedUntil = Math.max(lane.bookedUntil, now + (pace * lane.waiting.length) / 2) + pace;
    return Math.ceil(lane.bookedUntil - now);
  }

  get pauses(): { reason: string; since: number }[] {
    return [...this.#lanes.values()].flatMap(({ pause }) =>
      pause ? [{ reason: pause.reason, since: pause.since }] : [],
    );
  }

  add(name: string, concurrency: number, work: LaneWork): void {
    const lane = this.#lanes.get(name) ?? {
      concurrency,
      waiting: [],
      running: 0,
      openedAt: this.#clock.now(),
      ended: 0,
      bookedUntil: 0,
    };
    this.#lanes.set(name, lane);
    lane.waiting.push(work);
    this.#advance(name, lane);
  }

  /** Starts nothing more, and resolves when what is running has ended. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const { pause } of this.#lanes.values()) pause?.cancelWait?.();
    await Promise.all(this.#running);
  }

  #advance(name: string, lane: Lane): void {
    while (!this.#closed && !lane.pause?.cancelWait && lane.running < (lane.pause ? 1 : lane.concurrency)) {
      const work = lane.waiting.shift();
      if (!work) break;
      lane.running++;
      const running = work().then((unreachable) => {
        this.#running.delete(running);
        lane.running--;
        if (unreachable === undefined) this.#resume(lane);
        else this.#pause(name, lane, work, unreachable);
        this.#advance(name, lane);
      });
      this.#running.add(running);
    }
    if (lane.running === 0 && lane.waiting.length === 0) this.#lanes.delete(name);
  }

  #resume(lane: Lane): void {
    lane.pause?.cancelWait?.();
    lane.pause = undefined;
  }

  #pause(name: string, lane: Lane, work: LaneWork, reason: string): void {
    lane.waiting.unshift(work);
    lane.pause ??= { reason, since: this.#clock.now(), probes: 0 };
    const { pause } = lane;
    if (pause.cancelWait || this.#closed) return;
    pause.cancelWait = this.#clock.after(Math.min(250 * 2 ** pause.probes++, LONGEST_PROBE_DELAY), () => {
      pause.cancelWait = undefined;
      this.#advance(name, lane);
    });
  }
}
