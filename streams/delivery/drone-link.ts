// The messages between the drone service and a drone or its ground station. They use plain NATS, and no stream.
import { z } from 'zod';
import { booking } from './booking.ts';
import { type Point, point } from './place.ts';

/** Percent-encoding keeps any id to one word of a subject. */
const subjectWord = (droneId: string) =>
  encodeURIComponent(droneId).replace(/[.!~*'()]/g, (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`);

export type Channel = 'orders' | 'report' | 'position';

export const droneSubject = (droneId: string, channel: Channel): string => `drone.${subjectWord(droneId)}.${channel}`;
export const anyDrone = (channel: Channel): string => `drone.*.${channel}`;

/** Asks for every drone's current orders to be sent again, as a ground station would when it connects. */
export const ROLL_CALL = 'drone.rollcall';

export function droneIdIn(subject: string): string {
  const word = subject.split('.')[1] ?? '';
  return new URLSearchParams(`id=${word}`).get('id') ?? word;
}

const leg = z.array(point).describe('The points to fly through in order: the start, each corner, and the end');

export const mission = z.object({
  id: z.string(),
  deliveryId: z.string(),
  depot: point,
  pickup: point,
  dropOff: point,
  waypoints: z.object({ toPickup: leg, toDropOff: leg, toDepot: leg }),
  reroutes: z
    .number()
    .optional()
    .describe('How often its path has changed in the air. When it grows, take the current leg anew'),
  speedKmh: z.number(),
  pickupMinutes: z.number().describe('The time that the plan allows on the ground at the pickup'),
  dropOffMinutes: z.number().describe('The same at the drop-off'),
  packageInfo: booking.shape.packageInfo,
});

export type Mission = z.infer<typeof mission>;

export const ACTIONS = ['standBy', 'prepare', 'flyToPickup', 'wait', 'pickUp', 'flyToDropOff', 'return'] as const;

/** What the drone should be doing now. Sent when that changes, again from time to time, and in answer to each report. */
export const orders = z.object({
  droneId: z.string(),
  action: z.enum(ACTIONS),
  mission: mission.nullable(),
  position: point.nullable().describe('Where the drone last said it was'),
});

export type Orders = z.infer<typeof orders>;

/** Many JSON encoders write a field that has no value as null. */
const optional = <T>(schema: z.ZodType<T>) =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional();

export const reportedPoint = point
  .extend({ altitude: z.number().nullish() })
  .transform(({ altitude, ...place }): Point => (altitude == null ? place : { ...place, altitude }));

const STEPS = ['ready', 'arrived', 'pickedUp', 'droppedOff', 'returned'] as const;
const FAILURES = ['notReady', 'pickupFailed', 'dropOffFailed', 'aborted'] as const;

/** A request, to be repeated until it is answered. With no event it only asks for the current orders. */
export const report = z.object({
  missionId: optional(z.string()),
  event: optional(z.enum([...STEPS, ...FAILURES])),
  position: optional(reportedPoint),
  reason: optional(z.string().max(200)),
});

export type Report = z.infer<typeof report>;
