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
  flights: z
    .array(
      z.object({
        deliveryId,
        droneId: z.string(),
        change: z
          .enum(['recalled', 'rerouted', 'bringsBack'])
          .describe('It turns back before the pickup, goes on by another path, or takes its package to the depot'),
        hazard: z.string().optional().describe('What is wrong with its way home, if no lawful one is left'),
      }),
    )
    .optional()
    .describe("The flights in the air that a new fleet's zones or ranges affect. Absent if there are none"),
});

export type Impact = z.infer<typeof impact>;

export const noImpact = (): Impact => ({ moved: [], waiting: [], failed: [] });
