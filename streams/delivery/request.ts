// The schemas of clients' requests. They accept loose input, and return the canonical form.
import { z } from 'zod';
import { field, flag, isBlank, looseKeys, number, oneOf, readText, text } from '../coercion.ts';
import { type Booking, CONFIRMATION_TYPES, RESOLUTIONS, SIZES } from './booking.ts';
import { place } from './place.ts';
import { pickupTime, time } from './time.ts';

export const MAX_BLOB_CHARACTERS = 256 * 1024;

export const ownerId = text(128);

const packageInfo = looseKeys({
  packageId: text(128),
  size: oneOf(SIZES),
  weight: number(0, 1e9).describe('Kilograms'),
  tag: field({ type: ['string', 'null'], maxLength: 256 }, (tag) =>
    isBlank(tag) ? null : readText(tag, 256),
  ).optional(),
});

const requestFields = {
  ownerId,
  pickupLocation: place,
  dropOffLocation: place,
  pickupTime: pickupTime.optional(),
  deadline: time.optional(),
  expedited: flag.optional(),
  confirmationRequired: oneOf(['None', ...CONFIRMATION_TYPES], 'None').optional(),
  packageInfo,
  deliveryId: z.unknown().optional().describe('Ignored: the system gives the id'),
};

export const deliveryRequest = looseKeys(requestFields);

/** With an owner's API key, `ownerId` may be left out. */
export const ownersRequest = looseKeys({ ...requestFields, ownerId: ownerId.nullish() });

export type DeliveryRequest = z.infer<typeof deliveryRequest>;

export function bookingFor(deliveryId: string, request: DeliveryRequest): Booking {
  const { packageId, size, weight, tag = null } = request.packageInfo;
  return {
    deliveryId,
    ownerId: request.ownerId,
    pickupLocation: request.pickupLocation,
    dropOffLocation: request.dropOffLocation,
    pickupTime: request.pickupTime ?? null,
    deadline: request.deadline ?? null,
    expedited: request.expedited ?? false,
    confirmationRequired: request.confirmationRequired ?? 'None',
    packageInfo: { packageId, size, weight, tag },
  };
}

export const rescheduleRequest = looseKeys({
  pickupLocation: place.optional(),
  dropOffLocation: place.optional(),
  pickupTime: pickupTime.optional(),
  deadline: time.optional(),
  deliveryId: requestFields.deliveryId,
})
  .transform(({ deliveryId: _, ...changes }) => changes)
  .refine((changes) => Object.keys(changes).length > 0, {
    error: 'give at least one of pickupLocation, dropOffLocation, pickupTime, deadline',
  });

export const confirmationRequest = looseKeys({
  confirmationType: oneOf(CONFIRMATION_TYPES),
  confirmationBlob: text(MAX_BLOB_CHARACTERS),
});

export const resolutionRequest = looseKeys({
  outcome: oneOf(RESOLUTIONS),
  note: field({ type: ['string', 'null'], maxLength: 1000 }, (note) =>
    isBlank(note) ? undefined : readText(note, 1000),
  ).optional(),
});
