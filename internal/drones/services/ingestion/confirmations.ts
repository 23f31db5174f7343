// A confirmation's blob stays in this store. A large one is written and read in parts, so that a photo holds up no
// booking and is in no message as a whole.
import { createHash } from 'node:crypto';
import { type Booking, booking, type Confirmation, id } from '../../../../streams/delivery/booking.ts';
import { ConfirmationReceived } from '../../../../streams/delivery/index.ts';
import { confirmationRequest } from '../../../../streams/delivery/request.ts';
import { command, defineTimer, onTimer, query, type Reader, Rejection, z } from '../../../runtime/index.ts';

const UPLOAD_TIMEOUT_MS = 10 * 60_000;

/** Removes the parts of an upload that never became the confirmation. */
const UploadEnded = defineTimer('upload-ended');

function storedConfirmation(db: Reader, deliveryId: string): Confirmation | undefined {
  const sql = 'SELECT type, hash, details FROM confirmations WHERE delivery_id = ?';
  const row = db.get<{ type: string; hash: string; details: string | null }>(sql, deliveryId);
  return row && { confirmationType: row.type, confirmationHash: row.hash, ...JSON.parse(row.details ?? '{}') };
}

/** Refuses a confirmation that the delivery cannot take. Returns the stored one, if this is a repeat of it. */
function admit(db: Reader, { deliveryId, confirmationRequired }: Booking, type: string, hash: string) {
  if (type !== confirmationRequired) {
    throw new Rejection(`confirmationType: this delivery requires ${confirmationRequired}`, {
      field: 'confirmationType',
    });
  }
  const earlier = storedConfirmation(db, deliveryId);
  if (!earlier || earlier.confirmationHash === hash) return earlier;
  throw new Rejection('this delivery already has another confirmation', { code: 'conflict' });
}

/** Stores one of a blob's parts after the first, which comes last, with `confirm`. */
export const storeBlobPart = command(
  'storeBlobPart',
  z.object({ booking, type: z.string(), hash: z.string(), n: z.number().int().min(1), text: z.string() }),
  { sets: [UploadEnded] },
  ({ booking, type, hash, n, text }, { db, setTimer, now }) => {
    if (admit(db, booking, type, hash)) return;
    db.run('INSERT OR IGNORE INTO blob_parts VALUES (?, ?, ?, ?)', booking.deliveryId, hash, n, text);
    setTimer(UploadEnded, booking.deliveryId, now + UPLOAD_TIMEOUT_MS);
  },
);

export const confirm = command(
  'confirm',
  z.object({
    booking,
    confirmation: confirmationRequest,
    hash: z.string().optional().describe('Of the whole blob, if `confirmationBlob` is only its first part'),
    space: z
      .string()
      .optional()
      .describe('The white space at the end of that part, which `confirmationBlob` would lose'),
  }),
  { emits: [ConfirmationReceived] },
  (
    { booking, confirmation: { confirmationType, confirmationBlob, ...details }, hash, space = '' },
    { db, emit },
  ): Confirmation => {
    const confirmationHash = hash ?? createHash('sha256').update(confirmationBlob).digest('hex');
    const earlier = admit(db, booking, confirmationType, confirmationHash);
    if (earlier) return earlier;
    const confirmation = { confirmationType, confirmationHash, ...details };
    const values = [
      booking.deliveryId,
      confirmationType,
      confirmationHash,
      confirmationBlob + space,
      JSON.stringify(details),
    ];
    db.run('INSERT INTO confirmations VALUES (?, ?, ?, ?, ?)', ...values);
    emit(ConfirmationReceived, { ...booking, confirmation });
    return confirmation;
  },
);

/** `confirmationBlob` is the blob's first part, and `moreParts` counts the others. */
export const findConfirmation = query('confirmation', z.object({ deliveryId: id }), ({ deliveryId }, db) => {
  const sql = `SELECT blob AS confirmationBlob,
                 (SELECT count(*) FROM blob_parts p WHERE p.delivery_id = c.delivery_id AND p.hash = c.hash) AS moreParts
               FROM confirmations c WHERE delivery_id = ?`;
  const blob = db.get<{ confirmationBlob: string; moreParts: number }>(sql, deliveryId);
  return blob && { ...storedConfirmation(db, deliveryId), ...blob };
});

export const findBlobPart = query('blobPart', z.object({ deliveryId: id, n: z.number() }), ({ deliveryId, n }, db) => {
  const sql =
    'SELECT text FROM confirmations JOIN blob_parts USING (delivery_id, hash) WHERE delivery_id = ? AND n = ?';
  return db.get<{ text: string }>(sql, deliveryId, n)?.text;
});

export const confirmationHandlers = [
  storeBlobPart,
  confirm,
  findConfirmation,
  findBlobPart,
  onTimer(UploadEnded, {}, (deliveryId, { db }) => {
    const kept = storedConfirmation(db, deliveryId)?.confirmationHash ?? '';
    db.run('DELETE FROM blob_parts WHERE delivery_id = ? AND hash != ?', deliveryId, kept);
  }),
];
