import { createHash } from 'node:crypto';
import { id } from '../../../../streams/delivery/booking.ts';
import { DeliveryErased } from '../../../../streams/delivery/index.ts';
import { command, type Db, on, type Reader, z } from '../../../runtime/index.ts';
import { unindexRequest } from './requests.ts';

const hashOf = (ownerId: string, key: string) =>
  createHash('sha256')
    .update(JSON.stringify([ownerId, key]))
    .digest()
    .subarray(0, 16);

/** Whether the owner has used this Idempotency-Key for a delivery that has since been erased. */
export const isErasedKey = (db: Reader, ownerId: string, key: string): boolean =>
  db.get('SELECT 1 FROM erased_keys WHERE hash = ?', hashOf(ownerId, key)) !== undefined;

function erase(db: Db, deliveryId: string): void {
  const sql = 'DELETE FROM idempotency_keys WHERE delivery_id = ? RETURNING owner_id AS ownerId, key';
  for (const { ownerId, key } of db.all<{ ownerId: string; key: string }>(sql, deliveryId)) {
    db.run('INSERT OR IGNORE INTO erased_keys VALUES (?)', hashOf(ownerId, key));
  }
  unindexRequest(db, deliveryId);
  db.run('DELETE FROM requests WHERE id = ?', deliveryId);
  db.run('DELETE FROM changes WHERE delivery_id = ?', deliveryId);
  db.run('DELETE FROM confirmations WHERE delivery_id = ?', deliveryId);
  db.run('DELETE FROM blob_parts WHERE delivery_id = ?', deliveryId);
}

export const onErased = on(DeliveryErased, { startFrom: 'history' }, ({ deliveryId }, { db }) => erase(db, deliveryId));

/** For deliveries that have just been erased. Until the event arrives, their requests would show as pending. */
export const forgetRequests = command(
  'forget',
  z.object({ deliveryIds: z.array(id) }),
  {},
  ({ deliveryIds }, { db }) => {
    for (const deliveryId of deliveryIds) erase(db, deliveryId);
  },
);
