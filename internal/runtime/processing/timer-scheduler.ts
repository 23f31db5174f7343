import type { Session } from '../bus/session.ts';
import { StoreFault } from '../store/database.ts';
import type { TimerRow } from '../store/timers.ts';
import type { Dependencies } from './dependencies.ts';
import type { Dispatcher } from './dispatcher.ts';
import { advanceSchedule } from './schedules.ts';
import { timerTask } from './tasks.ts';

type TimerDependencies = Pick<Dependencies, 'service' | 'store' | 'clock'>;

/** Few enough that messages are not held up behind a crowd of timers. */
const ROUND = 32;
/** Each round asks the broker about the backlog, so rounds are spaced out. */
const BETWEEN_ROUNDS = 100;
const WHILE_HELD_UP = 1000;
const LONGEST_SLEEP = 3_600_000;

/** Fires timers, but only while connected and after the backlog: the answer that a timer waits for may be in it. */
export class TimerScheduler {
  readonly #deps: TimerDependencies;
  readonly #dispatcher: Dispatcher;
  readonly #isHeldUp: (key: string) => boolean;
  #sleeping: { until: number; wake(): void } | undefined;
  #quietUntil = 0;
  /** Only a timer that was due before this process started can have ended the last one. */
  readonly #startedAt: number;
  #firstRound = true;

  /** `isHeldUp` says whether a message about a key is being retried. */
  constructor(deps: TimerDependencies, dispatcher: Dispatcher, isHeldUp: (key: string) => boolean) {
    this.#isHeldUp = isHeldUp;
    this.#deps = deps;
    this.#startedAt = deps.clock.now();
    this.#dispatcher = dispatcher;
  }

  /** Delays due timers after an outage, so that other services can first send the answers that would cancel them. */
  holdUntil(time: number): void {
    if ((this.#deps.store.timers.nextDue ?? time) < time) this.#quietUntil = time;
  }

  /** Call after each commit, which may have set an earlier timer. */
  reconsider(): void {
    if (this.#sleeping && this.#deps.store.timers.takeEarliestSet() < this.#sleeping.until) this.#sleeping.wake();
  }

  async run(session: Session, readBacklog: () => Promise<void>): Promise<never> {
    const { store, clock } = this.#deps;
    for (;;) {
      const now = clock.now();
      const due = Math.max(store.timers.nextDue ?? Number.POSITIVE_INFINITY, this.#quietUntil);
      if (due > now) {
        await this.#sleep(session, Math.min(due, now + LONGEST_SLEEP));
        continue;
      }
      await readBacklog();
      let rows: TimerRow[];
      do {
        rows = store.timers.dueBy(now, ROUND);
        for (const row of rows) advanceSchedule(this.#deps, row);
        await session.guard(Promise.all(rows.map((row) => this.#fire(row, session))));
        this.#firstRound = false;
      } while (rows.length === ROUND);
      await session.sleep(BETWEEN_ROUNDS);
    }
  }

  async #sleep(session: Session, until: number): Promise<void> {
    const { clock } = this.#deps;
    let cancel = () => {};
    const woken = new Promise<void>((wake) => {
      this.#sleeping = { until, wake };
      cancel = clock.after(until - clock.now(), wake);
    });
    await session.guard(woken).finally(() => cancel());
    this.#sleeping = undefined;
  }

  #fire(row: TimerRow, session: Session): Promise<void> {
    const { store, clock } = this.#deps;
    return new Promise((done) => {
      const retry = (delay: number) => {
        try {
          store.db.write(() => store.timers.postpone(row, clock.now() + delay));
        } catch (error) {
          if (!(error instanceof StoreFault)) throw error;
          session.end(error.message);
        }
        done();
      };
      const ordering = {
        isBehind: this.#isHeldUp,
        hold() {},
        release: () => false,
        wait: () => retry(WHILE_HELD_UP),
      };
      const inFlightAtCrash = this.#firstRound && row.due <= this.#startedAt;
      const ackHandle = { inFlightAtCrash, stale: false, ordering, done, retry, working() {} };
      this.#dispatcher.dispatch(timerTask(store, row), ackHandle);
    });
  }
}
