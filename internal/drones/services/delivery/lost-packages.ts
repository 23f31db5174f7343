// What became of a package that was picked up for a delivery that then failed.
import { type Delivery, id, type Resolution } from '../../../../streams/delivery/booking.ts';
import { FailureCode, isAfterPickup } from '../../../../streams/delivery/failure-codes.ts';
import {
  type DeliveryFailed,
  DeliveryResolved,
  type DroneRefused,
  PackageLost,
} from '../../../../streams/delivery/index.ts';
import { resolutionRequest } from '../../../../streams/delivery/request.ts';
import { type Context, command, type DataOf, type Health, type Reader, Rejection, z } from '../../../runtime/index.ts';
import { fail, withDetails } from './decisions.ts';
import { noteEnding } from './endings.ts';
import type { Saga } from './saga.ts';
import { load, update } from './sagas.ts';

const MAX_NAMED = 5;

type Resolving = Context<typeof DeliveryResolved, never>;

/**
 * Fails the delivery, and records a lost package. A drone may also be lost while it brings a package back, when the
 * delivery has already failed.
 */
export function failOrLose(
  saga: Saga,
  refusal: DataOf<typeof DroneRefused>,
  context: Context<typeof DeliveryFailed | typeof PackageLost, never>,
): Saga {
  const { deliveryId, droneId = saga.delivery.droneId, position = saga.delivery.position } = refusal;
  const failed = (saga: Saga) => fail(saga, refusal, context);
  if (refusal.failure.code !== FailureCode.recoveryNeeded || saga.delivery.packageLost) return failed(saga);
  const lost = failed(withDetails(saga, { packageLost: true, droneId, position }));
  const { failure, resolution } = lost.delivery;
  if (!failure || !isAfterPickup(failure.code) || resolution) return saga;
  context.db.run('INSERT OR IGNORE INTO lost_packages VALUES (?)', deliveryId);
  context.emit(PackageLost, { ...lost.delivery, failure }, { identity: deliveryId });
  return lost;
}

function record(saga: Saga, found: Omit<Resolution, 'time'>, { db, emit, now }: Resolving): Saga {
  const { deliveryId, failure } = saga.delivery;
  if (!failure) return saga;
  const resolution = { ...found, time: new Date(now).toISOString() };
  db.run('DELETE FROM lost_packages WHERE delivery_id = ?', deliveryId);
  emit(DeliveryResolved, { ...saga.delivery, failure, resolution }, { identity: `${deliveryId}/${found.outcome}` });
  return withDetails(saga, { resolution });
}

/** A package that was given up as lost may still turn up. Any other resolution is final. */
const isOpen = ({ resolution }: Delivery) => resolution === undefined || resolution.outcome === 'lost';

/** A drone that was given up as lost, or ordered to bring the package back, has reported its drop-off after all. */
export const noteLateDropOff = (saga: Saga, context: Resolving): Saga =>
  isOpen(saga.delivery)
    ? record(saga, { outcome: 'delivered', note: 'Its drone has reported the drop-off.' }, context)
    : saga;

export const resolveDelivery = command(
  'resolve',
  z.object({ deliveryId: id, resolution: resolutionRequest }),
  { emits: [DeliveryResolved] },
  ({ deliveryId, resolution }, context): Delivery => {
    const conflict = (message: string) => new Rejection(message, { code: 'conflict' });
    const saga = load(context.db, deliveryId);
    if (!saga) throw new Rejection('there is no such delivery', { code: 'not_found' });
    const { status, failure, resolution: earlier } = saga.delivery;
    if (!failure) throw conflict(`only a failed delivery can be resolved, and this one is ${status}`);
    if (!isAfterPickup(failure.code)) throw conflict('its package was never picked up, so there is nothing to resolve');
    if (earlier?.outcome === resolution.outcome) return saga.delivery;
    if (!isOpen(saga.delivery)) throw conflict(`it is already resolved as ${earlier?.outcome}`);
    const resolved = record(saga, resolution, context);
    update(context.db, resolved);
    noteEnding(context.db, resolved.delivery, context.now);
    return resolved.delivery;
  },
);

export function lostPackages(db: Reader): Health {
  const count = db.get<{ count: number }>('SELECT count(*) AS count FROM lost_packages')?.count ?? 0;
  const oldest = db.all<{ id: string }>('SELECT delivery_id AS id FROM lost_packages ORDER BY 1 LIMIT ?', MAX_NAMED);
  const attention = oldest.map(
    ({ id }) =>
      `The package of delivery ${id} is lost with drone ${load(db, id)?.delivery.droneId}. ` +
      `Find it, and record what became of it with POST /api/deliveries/${id}/resolution.`,
  );
  if (count > oldest.length)
    attention.push(`${count} packages are lost in all. GET /api/deliveries?lost=true lists them.`);
  return { attention, gauges: [{ name: 'lost_packages', help: 'Lost packages with no resolution', value: count }] };
}
