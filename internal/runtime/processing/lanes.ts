import type { Clock } from '../api/clock.ts';

export interface LaneWork {
  /** Resolves when the work has ended: to nothing, or to why it could not reach the other side. */
  run(): Promise<string | undefined>;
  /** Called instead of `run` if there is no room for the work, with the latest reason if the lane is failing. */
  shed(failure: string | undefined): void;
}

interface Lane {
  readonly concurrency: number;
  readonly waiting: LaneWork[];
  /** When each piece of running work began, the oldest first. */
  readonly running: Map<Promise<void>, number>;
  /** How long the attempt that ended last took. */
  took?: number;
  failuresInRow: number;
  /** The latest reason, while the lane counts as failing. */
  failure?: string | undefined;
  pause?: { reason: string; since: number; probes: number; cancelWait?: (() => void) | undefined } | undefined;
}

/** Over all lanes together. */
export const MAX_WAITING = 10_000;
/** A lane grows past this length only while its attempts are quick and succeed. */
const LONG_LANE = 1000;
/** While other lanes run this much between them, a lane runs one piece at a time unless its last one was quick. */
const MANY_RUNNING = 4000;
const QUICK_MS = 1000;
/** A lane counts as failing once this many attempts in a row have failed. */
const FAILING_AFTER = 10;
const LONGEST_PROBE_DELAY = 5000;

/**
 * Queues that never wait for each other. When room runs out it is taken from the slowest, so slow lanes cost the others
 * nothing. A lane whose other side is unreachable probes it with one piece of work.
 */
export class Lanes {
  readonly #clock: Clock;
  readonly #sheds: boolean;
  readonly #lanes = new Map<string, Lane>();
  #waiting = 0;
  #running = 0;
  #closed = false;

  /** Without `sheds` all work is kept, and the caller must bound it. */
  constructor(clock: Clock, { sheds }: { sheds: boolean }) {
    this.#clock = clock;
    this.#sheds = sheds;
  }

  noteOutcome(name: string, failure: string | undefined): void {
    const lane = this.#lanes.get(name);
    if (!lane) return;
    lane.failuresInRow = failure === undefined ? 0 : lane.failuresInRow + 1;
    lane.failure = lane.failuresInRow >= FAILING_AFTER ? failure : undefined;
  }

  get pauses(): { reason: string; since: number }[] {
    return [...this.#lanes.values()].flatMap(({ pause }) =>
      pause ? [{ reason: pause.reason, since: pause.since }] : [],
    );
  }

  add(name: string, concurrency: number, work: LaneWork): void {
    const lane: Lane = this.#lanes.get(name) ?? { concurrency, waiting: [], running: new Map(), failuresInRow: 0 };
    if (this.#sheds && this.#isFull(lane)) {
      work.shed(lane.failure);
      return;
    }
    this.#lanes.set(name, lane);
    lane.waiting.push(work);
    this.#waiting++;
    this.#advance(name, lane);
    if (this.#sheds && this.#waiting > MAX_WAITING) this.#makeRoom();
  }

  /** Starts nothing more, and resolves when what is running has ended. */
  async close(): Promise<void> {
    this.#closed = true;
    const lanes = [...this.#lanes.values()];
    for (const { pause } of lanes) pause?.cancelWait?.();
    await Promise.all(lanes.flatMap(({ running }) => [...running.keys()]));
  }

  #isFull(lane: Lane): boolean {
    if (lane.waiting.length < LONG_LANE) return false;
    return lane.failure !== undefined || this.#timePerAttempt(lane) >= QUICK_MS;
  }

  /** Going by the latest attempt, or by one that has already run for longer. */
  #timePerAttempt({ running, took = 0, pause }: Lane): number {
    const now = this.#clock.now();
    return Math.max(1, took, now - (pause?.since ?? running.values().next().value ?? now));
  }

  /** For the last in line. */
  #likelyWait(lane: Lane): number {
    return (lane.waiting.length * this.#timePerAttempt(lane)) / (lane.pause ? 1 : lane.concurrency);
  }

  /** Sheds the newer half of the lane with the longest wait. Taking half makes the search for that lane rare. */
  #makeRoom(): void {
    const slowest = [...this.#lanes.values()].reduce((a, b) => (this.#likelyWait(b) > this.#likelyWait(a) ? b : a));
    const newer = slowest.waiting.splice(Math.floor(slowest.waiting.length / 2));
    this.#waiting -= newer.length;
    for (const work of newer) work.shed(slowest.failure);
  }

  #widthOf({ pause, running, took = QUICK_MS, concurrency }: Lane): number {
    const crowded = this.#running - running.size >= MANY_RUNNING;
    return pause || (crowded && took >= QUICK_MS) ? 1 : concurrency;
  }

  #advance(name: string, lane: Lane): void {
    while (!this.#closed && !lane.pause?.cancelWait && lane.running.size < this.#widthOf(lane)) {
      const work = lane.waiting.shift();
      if (!work) break;
      this.#waiting--;
      this.#running++;
      const began = this.#clock.now();
      const running = work.run().then((unreachable) => {
        this.#running--;
        lane.running.delete(running);
        lane.took = this.#clock.now() - began;
        if (unreachable === undefined) this.#resume(lane);
        else this.#pause(name, lane, work, unreachable);
        this.#advance(name, lane);
      });
      lane.running.set(running, began);
    }
    if (lane.running.size === 0 && lane.waiting.length === 0) this.#lanes.delete(name);
  }

  #resume(lane: Lane): void {
    lane.pause?.cancelWait?.();
    lane.pause = undefined;
  }

  #pause(name: string, lane: Lane, work: LaneWork, reason: string): void {
    lane.waiting.unshift(work);
    this.#waiting++;
    lane.pause ??= { reason, since: this.#clock.now(), probes: 0 };
    const { pause } = lane;
    if (pause.cancelWait || this.#closed) return;
    pause.cancelWait = this.#clock.after(Math.min(250 * 2 ** pause.probes++, LONGEST_PROBE_DELAY), () => {
      pause.cancelWait = undefined;
      this.#advance(name, lane);
    });
  }
}
