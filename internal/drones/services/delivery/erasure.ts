// This service decides that a delivery is erased, as only it knows that one has ended.
import { id } from '../../../../streams/delivery/booking.ts';
import { DeliveryErased } from '../../../../streams/delivery/index.ts';
import { type Context, command, type Reader, Rejection, z } from '../../../runtime/index.ts';
import { whyKept } from './endings.ts';
import { load } from './sagas.ts';

/** Few enough that a batch holds no booking up for long, here or in the services that hear of it. */
const BATCH = 100;
const DAY = 86_400_000;
const MANY = 100;

function erase(deliveryId: string, { db, emit }: Context<typeof DeliveryErased, never>): void {
  db.run('DELETE FROM deliveries WHERE id = ?', deliveryId);
  db.run('DELETE FROM endings WHERE delivery_id = ?', deliveryId);
  emit(DeliveryErased, { deliveryId }, { identity: deliveryId });
}

export const eraseDelivery = command(
  'erase',
  z.object({ deliveryId: id }),
  { emits: [DeliveryErased] },
  ({ deliveryId }, context) => {
    const saga = load(context.db, deliveryId);
    if (!saga) throw new Rejection('there is no such delivery', { code: 'not_found' });
    const reason = whyKept(saga.delivery);
    if (reason) throw new Rejection(reason, { code: 'conflict' });
    erase(deliveryId, context);
    return { deliveryId };
  },
);

/** A time under a day that is new to a store with a history is more likely `1m` meant as a month than a policy. */
function isLikelyTypo(db: Reader, keep: number, now: number): boolean {
  if (keep >= Math.min(DAY, db.get<{ keep: number }>('SELECT keep FROM last_keep')?.keep ?? DAY)) return false;
  return db.get(`SELECT 1 FROM endings WHERE time < ? LIMIT 1 OFFSET ${MANY}`, now - DAY) !== undefined;
}

/** Erases a batch of those that ended over `keep` milliseconds ago, and says how long it is until another has. */
export const eraseExpired = command(
  'eraseExpired',
  z.object({ keep: z.number().int().positive() }),
  { emits: [DeliveryErased] },
  ({ keep }, context) => {
    const { db, now } = context;
    if (isLikelyTypo(db, keep, now)) {
      const message =
        `--keep is under a day, and over ${MANY} deliveries ended before that, so nothing is erased. ` +
        'If you mean it, run with --keep 1d until those have gone. A month is 30d';
      throw new Rejection(message, { code: 'conflict' });
    }
    db.run('INSERT INTO last_keep VALUES (1, ?) ON CONFLICT DO UPDATE SET keep = ? WHERE keep != ?', keep, keep, keep);
    const sql = `SELECT delivery_id AS id FROM endings WHERE time <= ? ORDER BY time LIMIT ${BATCH}`;
    const deliveryIds = db.all<{ id: string }>(sql, now - keep).map(({ id }) => id);
    for (const deliveryId of deliveryIds) erase(deliveryId, context);
    const oldest = db.get<{ time: number }>('SELECT time FROM endings ORDER BY time')?.time ?? now;
    return { deliveryIds, nextIn: Math.max(0, oldest + keep - now) };
  },
);
