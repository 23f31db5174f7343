import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Receipt } from '../store/receipts.ts';

/** Whether the stream still has the event that the receipt is for. It is pruned only after the receipt is. */
export async function isHeld({ bus, store }: Dependencies, session: Session, stream: string, receipt: Receipt) {
  const stored = await session.guard(bus.read(stream, receipt.streamSeq));
  return stored !== undefined && store.outbox.hasPublished(stored.body, receipt.through);
}

/** Finds, by bisection, the last row with a saved receipt that is held and comes before the hole. Zero if none is. */
export async function lastHeld(deps: Dependencies, session: Session, stream: string, hole: number): Promise<number> {
  const { outbox, receipts } = deps.store;
  let held = 0;
  for (let low = 0, high = outbox.lastSeq; low < high; ) {
    const middle = Math.ceil((low + high) / 2);
    const receipt = receipts.latest(stream, middle);
    const isNew = receipt !== undefined && receipt.through > held;
    if (isNew && (receipt.streamSeq >= hole || !(await isHeld(deps, session, stream, receipt)))) {
      high = receipt.through - 1;
    } else {
      [held, low] = [receipt?.through ?? held, middle];
    }
  }
  return held;
}
