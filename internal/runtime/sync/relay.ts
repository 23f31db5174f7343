import { StreamFull } from '../api/errors.ts';
import type { Hole, Outgoing, StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { eventLimit, exceeds } from '../processing/outgoing.ts';
import { setAsideUnsendable } from '../processing/unsendable.ts';
import type { OutboxRow } from '../store/outbox-chunks.ts';
import type { Receipt } from '../store/receipts.ts';
import { isHeld, lastHeld } from './receipts.ts';

const BATCH_ROWS = 1024;
const BATCH_CHARACTERS = 4_000_000;
const FULL_STREAM_DELAY = 1000;
const NO_HOLE = Number.POSITIVE_INFINITY;

/** Publishes the outbox to one stream, in order, and publishes it again from wherever the stream has lost it. */
export class Relay {
  readonly stream: string;
  /** Every row up to here is in the stream. */
  sent: number;
  /** Whether the outbox may hold rows past `sent`. */
  behind = true;
  /** Why the stream takes no more for now, if it does not. */
  refusal: string | undefined;
  readonly #deps: Dependencies;
  /** Only these carry an id for the broker: inboxes drop repeats of the rest, and outside readers have no inbox. */
  readonly #outcomes: Set<string>;
  /** How many bytes may go out in batches. The stream would refuse a batch in part, and let a smaller row overtake. */
  #room = Number.POSITIVE_INFINITY;
  /** Since a refusal, until the outbox has drained. The account's limit may be the cause, and it does not show in `room`. */
  #singly = false;
  #round: number;
  #repaired: Hole[];
  /** The stream's holes, with the figures that they were listed for. */
  #listed: { session: Session; figures: string; holes: Hole[] } | undefined;
  /** The receipt of the first row since the last save. If the stream still has that row, no purge has removed later ones. */
  #anchor: Receipt | undefined;
  /** The newest receipt. Its `firstSeq` is that of all the rows since the last save. */
  #unsaved: Receipt | undefined;
  /**
   * The place after which the batch under way lands, as the broker names only that of its last row. It is kept here
   * because the receipt for it may be saved, and pruned, before the batch is acknowledged.
   */
  #batchAfter: number | undefined;
  #session: Session | undefined;
  #publishing: Promise<void> | undefined;

  constructor(deps: Dependencies, stream: string) {
    const { sent, round, repaired = [] } = deps.store.metadata.get(`relay ${stream}`) ?? { sent: 0, round: 0 };
    this.stream = stream;
    this.sent = sent;
    this.#round = round;
    this.#repaired = repaired;
    this.#deps = deps;
    const emitted = deps.service.handlers.flatMap((handler) => ('emits' in handler && handler.emits) || []);
    this.#outcomes = new Set(emitted.filter(({ outcome }) => outcome).map(({ type }) => type));
  }

  /** The first place in the stream whose event the outbox still has, and would publish again if it went missing. */
  get firstKept(): number | undefined {
    return this.#deps.store.receipts.firstPlace(this.stream) ?? this.#unsaved?.firstSeq ?? this.#batchAfter;
  }

  /** The last row that may be pruned once every reader has passed that place in the stream. */
  lastPassed(streamSeq: number): number {
    const { receipts, metadata } = this.#deps.store;
    return receipts.lastUpTo(this.stream, streamSeq) ?? metadata.get(`relay ${this.stream}`)?.sent ?? 0;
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
    while (this.#publishing && !this.refusal) await this.#publishing;
  }

  /** The broker acknowledges before it syncs, so what it has acknowledged is looked up again later. */
  async hasLost(session: Session, state: StreamState): Promise<boolean> {
    // Other services may be filling the stream too.
    this.#room = state.room / 4;
    if (this.#hasLostOldest(state) || (await this.#newHole(session, state)) !== NO_HOLE) return true;
    for (const receipt of [this.#deps.store.receipts.latest(this.stream), this.#anchor, this.#unsaved]) {
      if (receipt && !(await isHeld(this.#deps, session, this.stream, receipt))) return true;
    }
    return false;
  }

  /** Before `start`: goes back to the last receipt whose event the stream still has. */
  async rewind(session: Session, state: StreamState): Promise<void> {
    const { store, log } = this.#deps;
    const hole = Math.min(await this.#newHole(session, state), this.#hasLostOldest(state) ? 0 : NO_HOLE);
    const sent = await lastHeld(this.#deps, session, this.stream, hole);
    // Removing messages leaves the broker's memory of their ids behind, which would swallow the same ids again.
    const round = this.#round + (hole !== NO_HOLE || (sent === 0 && state.firstSeq > 0) ? 1 : 0);
    const repaired = this.#listed?.holes ?? [];
    store.db.write(() => {
      store.receipts.dropPast(this.stream, sent);
      store.metadata.set(`relay ${this.stream}`, { sent, round, repaired });
    });
    if (this.sent > sent) log.warn({ stream: this.stream }, 'the broker has lost events: publishing them again');
    [this.sent, this.#round, this.#repaired] = [sent, round, repaired];
    this.#anchor = this.#unsaved = this.#batchAfter = undefined;
  }

  /** What to save once `hasLost`, begun after this call, has found nothing. Call `saved` once that is on disk. */
  progress(): { save(): boolean; saved(): void } {
    const { outbox, receipts, metadata } = this.#deps.store;
    if (!this.behind) this.sent = outbox.lastSeq;
    const [sent, receipt] = [this.sent, this.#unsaved];
    return {
      save: () => {
        if (receipt) receipts.add(this.stream, receipt);
        return metadata.set(`relay ${this.stream}`, { sent, round: this.#round, repaired: this.#repaired });
      },
      saved: () => {
        if (!receipt) return;
        this.#anchor = undefined;
        // Rows that were published meanwhile lie after the saved receipt.
        this.#unsaved =
          this.#unsaved === receipt ? undefined : this.#unsaved && { ...this.#unsaved, firstSeq: receipt.streamSeq };
      },
    };
  }

  #hasLostOldest({ firstSeq }: StreamState): boolean {
    return (this.firstKept ?? firstSeq) < firstSeq;
  }

  /** Where the first hole starts that has not been repaired. */
  async #newHole(session: Session, { firstSeq, missing }: StreamState): Promise<number> {
    const figures = `${missing} from ${firstSeq}`;
    if (missing === 0) [this.#listed, this.#repaired] = [undefined, []];
    else if (this.#listed?.session !== session || this.#listed.figures !== figures) {
      this.#listed = { session, figures, holes: await session.guard(this.#deps.bus.holes(this.stream)) };
    }
    const isRepaired = ([first, last]: Hole) => this.#repaired.some(([from, to]) => from <= first && last <= to);
    return this.#listed?.holes.find((hole) => !isRepaired(hole))?.[0] ?? NO_HOLE;
  }

  async #publishAll(session: Session): Promise<void> {
    const { bus, store, tally } = this.#deps;
    while (!session.ended) {
      const rows = this.#nextRows();
      const last = rows.at(-1);
      this.behind = last !== undefined;
      this.#singly &&= this.behind;
      this.#batchAfter = rows.length > 1 ? this.#unsaved?.streamSeq : undefined;
      if (!last) return;
      const acknowledged = await session.guard(bus.publish(rows.map(this.#messageOf))).catch((error) => {
        if (!(error instanceof StreamFull)) throw error;
        this.refusal = `${this.stream} is full (${error.message}): raise --max-bytes, or lower --retention`;
        this.#singly = true;
        return session.sleep(FULL_STREAM_DELAY);
      });
      if (session.ended || acknowledged === undefined) continue;
      // For a repeat of an id the broker names the first copy's place, which proves nothing of the rows since.
      const previous = this.#unsaved ?? store.receipts.latest(this.stream);
      const streamSeq = Math.max(acknowledged, previous?.streamSeq ?? 0);
      this.refusal = undefined;
      this.sent = last.seq;
      store.outbox.notePublished(last.seq, this.stream);
      const firstSeq = this.#unsaved?.firstSeq ?? this.#batchAfter ?? streamSeq;
      this.#unsaved = { through: last.seq, streamSeq, time: last.time, firstSeq };
      this.#anchor ??= this.#unsaved;
      for (const { type } of rows) tally.emitted.set(type, (tally.emitted.get(type) ?? 0) + 1);
    }
  }

  #nextRows(): OutboxRow[] {
    const limit = eventLimit(this.#deps);
    const most = this.#anchor && !this.#singly ? BATCH_ROWS : 1;
    for (;;) {
      const rows: OutboxRow[] = [];
      let characters = 0;
      for (const row of this.#deps.store.outbox.after(this.sent, this.stream)) {
        characters += row.body.length;
        this.#room -= row.body.length;
        if (this.#room < 0 && rows.length > 0) break;
        if (rows.push(row) === most || characters > BATCH_CHARACTERS) break;
      }
      const tooLarge = rows.filter(({ body }) => exceeds(body, limit));
      if (tooLarge.length === 0) return rows;
      setAsideUnsendable(this.#deps, tooLarge);
    }
  }

  readonly #messageOf = ({ id, type, body }: OutboxRow): Outgoing => ({
    subject: type,
    id: this.#outcomes.has(type) ? `${id}${this.#round ? `.${this.#round}` : ''}` : undefined,
    body,
  });
}
