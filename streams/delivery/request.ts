// The schemas of clients' requests. They accept loose input, and return the canonical form.
import { z } from 'zod';
import { field, flag, isBlank, looseKeys, number, oneOf, readText, text } from '../coercion.ts';
import { type Booking, CONFIRMATION_TYPES, RESOLUTIONS, SIZES } from './booking.ts';
import { givenMetadata } from './metadata.ts';
import { coordinates, place } from './place.ts';
import { pickupTime, time, timeStamp } from './time.ts';

/** Enough for 5 MiB in Base64, with line breaks and JSON's escapes. */
export const MAX_CONFIRMATION_BYTES = 8 * 1024 * 1024;

export const ownerId = text(128);

const packageInfo = looseKeys({
  packageId: text(128),
  size: oneOf(SIZES),
  weight: number(0, 1e9).describe('Kilograms'),
  tag: field({ type: ['string', 'integer', 'null'], maxLength: 256 }, (tag) =>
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
  metadata: givenMetadata.optional(),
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
    ...(request.metadata && { metadata: request.metadata }),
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
  confirmationBlob: text(MAX_CONFIRMATION_BYTES).describe(
    'Any text, such as a photo of up to 5 MiB in Base64 or as a data: URL',
  ),
  dateTime: timeStamp.optional(),
  geoCoordinates: coordinates.optional(),
});

export const resolutionRequest = looseKeys({
  outcome: oneOf(RESOLUTIONS),
  note: field({ type: ['string', 'null'], maxLength: 1000 }, (note) =>
    isBlank(note) ? undefined : readText(note, 1000),
  ).optional(),
});
