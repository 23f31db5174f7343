import { failure } from '../../../../../streams/delivery/booking.ts';
import { z } from '../../../../runtime/index.ts';

const deliveryId = z.string();

/** What a change of the fleet does to bookings. */
export const impact = z.object({
  moved: z
    .array(z.object({ deliveryId, droneId: z.string(), pickupETA: z.iso.datetime(), deliveryETA: z.iso.datetime() }))
    .describe('The bookings that have another drone, path or time'),
  waiting: z
    .array(z.object({ deliveryId, until: z.iso.datetime() }))
    .describe('Those that wait for a grounded drone, and fail if none is restored by `until`'),
  failed: z.array(z.object({ deliveryId, failure })),
});

export type Impact = z.infer<typeof impact>;

export const noImpact = (): Impact => ({ moved: [], waiting: [], failed: [] });
