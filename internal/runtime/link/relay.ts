import type { Outgoing, StreamState } from '../bus/bus.ts';
import type { Receipt } from '../store/outbox.ts';
import type { Workplace } from '../work/workplace.ts';
import { isHeld, lastHeld } from './receipts.ts';
import type { Session } from './session.ts';

const BATCH_ROWS = 1024;
const BATCH_CHARACTERS = 4_000_000;

/** Publishes the outbox to one stream, in order, and publishes it again from wherever the stream has lost it. */
export class Relay {
  readonly stream: string;
  /** Every row up to here is in the stream. */
  sent: number;
  /** Whether the outbox may hold rows past `sent`. */
  behind = true;
  readonly #place: Workplace;
  /** Only these carry an id for the broker: inboxes drop repeats of the rest, and outside readers have no inbox. */
  readonly #outcomes: Set<string>;
  #round: number;
  #holes: number;
  /** The first receipt since the last save, for a single row: a purge that spared it has spared all after it. */
  #anchor: Receipt | undefined;
  #unsaved: Receipt | undefined;
  #session: Session | undefined;
  #publishing: Promise<void> | undefined;

  constructor(place: Workplace, stream: string) {
    const { sent, round, holes = 0 } = place.store.notes.get(`relay ${stream}`) ?? { sent: 0, round: 0 };
    this.stream = stream;
    this.sent = sent;
    this.#round = round;
    this.#holes = holes;
    this.#place = place;
    const emitted = place.service.handlers.flatMap((handler) => ('emits' in handler && handler.emits) || []);
    this.#outcomes = new Set(emitted.filter(({ outcome }) => outcome).map(({ type }) => type));
  }

  start(session: Session): void {
    this.#session = session;
    this.nudge();
  }

  nudge(): void {
    this.behind = true;
    const session = this.#session;
    if (this.#publishing || !session || session.ended) return;
    this.#publishing = this.#publishAll(session)
      .catch(session.fail)
      .finally(() => {
        this.#publishing = undefined;
        if (this.behind) this.nudge();
      });
  }

  async drained(): Promise<void> {
    while (this.#publishing) await this.#publishing;
  }

  /** The broker acknowledges before it syncs, so what it has acknowledged is looked up again later. */
  async hasLost(session: Session, state: StreamState): Promise<boolean> {
    const holes = state.holes?.count ?? 0;
    if (holes > this.#holes) return true;
    this.#holes = holes;
    for (const receipt of [this.#place.store.outbox.latestReceipt(this.stream), this.#anchor, this.#unsaved]) {
      if (receipt && !(await isHeld(this.#place, session, this.stream, state, receipt))) return true;
    }
    return false;
  }

  /** Before `start`: goes back to the last receipt that the stream still honours. */
  async rewind(session: Session, state: StreamState): Promise<void> {
    const { store, log, clock } = this.#place;
    const holes = state.holes?.count ?? 0;
    const newHole = state.holes && holes > this.#holes ? await session.guard(state.holes.start()) : undefined;
    const { through, streamSeq } = await lastHeld(this.#place, session, this.stream, state, newHole);
    // Removing messages leaves the broker's memory of their ids behind, which would swallow the same ids again.
    const round = this.#round + (streamSeq < state.firstSeq || newHole !== undefined ? 1 : 0);
    // What has expired stays lost, as inboxes are free to forget it.
    const expired = state.retention > 0 ? store.outbox.lastBefore(clock.now() - state.retention) : 0;
    const sent = Math.max(through, Math.min(this.sent, expired));
    store.db.write(() => {
      store.outbox.dropReceiptsPast(this.stream, through);
      store.notes.set(`relay ${this.stream}`, { sent, round, holes });
    });
    const events = this.sent - sent;
    if (events > 0) log.warn({ stream: this.stream, events }, 'the broker has lost events: publishing them again');
    [this.sent, this.#round, this.#holes, this.#anchor, this.#unsaved] = [sent, round, holes, undefined, undefined];
  }

  /** What to save once `hasLost`, begun after this call, has found nothing. */
  progress(): () => boolean {
    const { outbox, notes } = this.#place.store;
    if (!this.behind) this.sent = outbox.lastSeq;
    const [sent, anchor, receipt] = [this.sent, this.#anchor, this.#unsaved];
    return () => {
      const changed = notes.set(`relay ${this.stream}`, { sent, round: this.#round, holes: this.#holes });
      if (changed && receipt) outbox.addReceipt(this.stream, receipt);
      if (anchor === this.#anchor) this.#anchor = undefined;
      return changed;
    };
  }

  async #publishAll(session: Session): Promise<void> {
    const { store, bus, tally } = this.#place;
    while (!session.ended) {
      const batch: Outgoing[] = [];
      let [through, time, characters] = [0, 0, 0];
      for (const row of store.outbox.after(this.sent, this.stream)) {
        const id = this.#round ? `${row.id}.${this.#round}` : row.id;
        batch.push({ subject: row.type, id: this.#outcomes.has(row.type) ? id : undefined, body: row.body });
        through = row.seq;
        time = row.time;
        characters += row.body.length;
        if (!this.#anchor || batch.length === BATCH_ROWS || characters > BATCH_CHARACTERS) break;
      }
      this.behind = batch.length > 0;
      if (!this.behind) return;
      const streamSeq = await session.guard(bus.publish(batch));
      if (session.ended) return;
      this.sent = through;
      this.#unsaved = { through, streamSeq, time };
      this.#anchor ??= this.#unsaved;
      for (const { subject } of batch) tally.emitted.set(subject, (tally.emitted.get(subject) ?? 0) + 1);
    }
  }
}
