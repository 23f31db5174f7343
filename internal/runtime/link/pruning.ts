import type { Workplace } from '../work/workplace.ts';
import type { Link } from './link.ts';
import type { Session } from './session.ts';

const STEP = 500;
const BETWEEN_STEPS = 2;

/** Drops what the stream has dropped, in steps small enough for messages to be handled between them. */
export async function keepPruned(place: Workplace, session: Session, link: Link, every: number): Promise<never> {
  for (let more = false; ; ) {
    await session.sleep(more ? BETWEEN_STEPS : every);
    more = link.retention > 0 && place.store.db.write(() => pruneStep(place, link));
  }
}

/** Whether there is more to prune. */
function pruneStep({ store, clock }: Workplace, { relays, retention, readThrough }: Link): boolean {
  const expired = clock.now() - retention;
  // An event can be published again until it expires, so what is still unread may repeat one that much older.
  const forgettable = readThrough - retention - Math.max(retention / 4, 1000);
  const sent = Math.min(...relays.map((relay) => store.notes.get(`relay ${relay.stream}`)?.sent ?? 0));
  const events = store.outbox.prune(expired, sent, STEP);
  if (events > 0) for (const { stream } of relays) store.outbox.pruneReceipts(stream);
  const others = [store.inbox, store.joins, store.failures].map((table) => table.prune(forgettable, STEP));
  return [events, ...others].includes(STEP);
}
