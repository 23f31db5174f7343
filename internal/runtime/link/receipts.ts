import type { StreamState } from '../bus/bus.ts';
import type { Receipt } from '../store/outbox.ts';
import type { Workplace } from '../work/workplace.ts';
import type { Session } from './session.ts';

/** Allows for a difference between our clock and the broker's. */
const AGE_MARGIN = 60_000;

/** Whether the stream still has the event that the receipt is for, or has dropped it only for its age. */
export async function isHeld(place: Workplace, session: Session, stream: string, state: StreamState, receipt: Receipt) {
  const { bus, clock, store } = place;
  const life = Math.max(state.retention - AGE_MARGIN, state.retention / 2);
  const mayHaveExpired = state.retention > 0 && receipt.time + life < clock.now();
  if (mayHaveExpired && receipt.streamSeq < state.firstSeq) return true;
  const stored = await session.guard(bus.read(stream, receipt.streamSeq));
  if (!stored) {
    const now = mayHaveExpired ? await session.guard(bus.stream(stream)) : undefined;
    return now !== undefined && receipt.streamSeq < now.firstSeq;
  }
  const seq = store.outbox.seqOf(stored.body);
  return seq === undefined ? mayHaveExpired && receipt.through < store.outbox.firstSeq : seq <= receipt.through;
}

/** Finds, by bisection, the last saved receipt that is held and comes before the hole. All zeros if none does. */
export async function lastHeld(
  place: Workplace,
  session: Session,
  stream: string,
  state: StreamState,
  hole = Number.POSITIVE_INFINITY,
): Promise<Receipt> {
  const { outbox } = place.store;
  let held: Receipt = { through: 0, streamSeq: 0, time: 0 };
  for (let low = 0, high = outbox.lastSeq; low < high; ) {
    const middle = Math.ceil((low + high) / 2);
    const receipt = outbox.latestReceipt(stream, middle) ?? held;
    const isNew = receipt.through > held.through;
    if (isNew && (receipt.streamSeq >= hole || !(await isHeld(place, session, stream, state, receipt)))) {
      high = receipt.through - 1;
    } else {
      [held, low] = [receipt, middle];
    }
  }
  return held;
}
