// The data that events carry. Each event carries the whole booking, so any of them may be the first to arrive.
import { z } from 'zod';
import { metadata } from './metadata.ts';
import { place, point } from './place.ts';

export const SIZES = ['Small', 'Medium', 'Large'] as const;
export const CONFIRMATION_TYPES = ['FingerPrint', 'Picture', 'Voice'] as const;
export const FINAL_STATUSES = ['completed', 'cancelled', 'failed'] as const;
export const STATUSES = [
  'pending',
  'scheduled',
  'headedToPickup',
  'headedToDropoff',
  'awaitingConfirmation',
  ...FINAL_STATUSES,
] as const;

export type Status = (typeof STATUSES)[number];
/** The HTTP API shows `unknown` while the delivery service does not answer. Events never carry it. */
export const SHOWN_STATUSES = [...STATUSES, 'unknown'] as const;
export type ShownStatus = (typeof SHOWN_STATUSES)[number];
export const isFinal = (status: string): boolean => (FINAL_STATUSES as readonly string[]).includes(status);

export const id = z.string().min(1).max(128);
const moment = z.iso.datetime({ offset: true });
const location = z.union([point, place]);

export const booking = z.object({
  deliveryId: id,
  ownerId: id,
  pickupLocation: location,
  dropOffLocation: location,
  pickupTime: moment.nullable().default(null),
  deadline: moment.nullable().default(null),
  expedited: z.boolean().default(false),
  confirmationRequired: z.enum(['None', ...CONFIRMATION_TYPES]).default('None'),
  packageInfo: z.object({
    packageId: id,
    size: z.enum(SIZES),
    weight: z.number().min(0),
    tag: z.string().max(256).nullable().default(null),
  }),
  metadata: metadata.optional(),
});

export type Booking = z.infer<typeof booking>;

/** Copies only the booking's fields from a plan, a delivery or an event's data. */
export const bookingIn = (data: Booking): Booking => ({
  deliveryId: data.deliveryId,
  ownerId: data.ownerId,
  pickupLocation: data.pickupLocation,
  dropOffLocation: data.dropOffLocation,
  pickupTime: data.pickupTime,
  deadline: data.deadline,
  expedited: data.expedited,
  confirmationRequired: data.confirmationRequired,
  packageInfo: data.packageInfo,
  ...(data.metadata && { metadata: data.metadata }),
});

export const revision = z.number().int().min(0).describe("Numbers a delivery's cancels and reschedules from 1");

export const change = z.object({
  revision,
  pickupLocation: location.optional(),
  dropOffLocation: location.optional(),
  pickupTime: moment.nullable().optional(),
  deadline: moment.nullable().optional(),
});

export type Change = z.infer<typeof change>;

export const plan = booking.extend({
  droneId: z.string(),
  pickupETA: moment,
  deliveryETA: moment,
  distanceKm: z.number().describe('From pickup to drop-off'),
  assignment: z.number().int().min(1).describe('Grows with each new plan for the delivery: the highest counts'),
  revision: revision.describe('The latest reschedule that this plan includes, or 0'),
});

export type Plan = z.infer<typeof plan>;

export const failure = z.object({ code: z.string(), message: z.string() });
export type Failure = z.infer<typeof failure>;

export const quote = z.union([
  plan.pick({ pickupETA: true, deliveryETA: true, distanceKm: true }),
  z.object({ failure }),
]);

export type Quote = z.infer<typeof quote>;

export const position = point.extend({ time: moment });
export type Position = z.infer<typeof position>;

export const confirmation = z.object({
  confirmationType: z.enum(CONFIRMATION_TYPES),
  confirmationHash: z.string().describe('SHA-256 of the blob, in hex'),
  dateTime: moment.optional().describe('When the recipient confirmed, as the owner gave it'),
  geoCoordinates: point.optional().describe('Where the recipient confirmed, as the owner gave it'),
});

export type Confirmation = z.infer<typeof confirmation>;

export const lastChange = z.object({
  type: z.enum(['cancel', 'reschedule']),
  revision,
  status: z.enum(['pending', 'applied', 'refused']),
  code: z.string().optional(),
  message: z.string().optional(),
});

export type LastChange = z.infer<typeof lastChange>;

export const RESOLUTIONS = ['delivered', 'returned', 'recovered', 'lost'] as const;

export const resolution = z.object({
  outcome: z
    .enum(RESOLUTIONS)
    .describe('The recipient has the package, the sender has it, the operator has it, or the search has ended'),
  note: z.string().optional(),
  time: moment,
});

export type Resolution = z.infer<typeof resolution>;

/** A delivery as its owner sees it. */
export const delivery = booking.extend({
  status: z.enum(STATUSES),
  createdAt: moment,
  droneId: z.string().optional(),
  pickupETA: moment.optional(),
  deliveryETA: moment.optional(),
  distanceKm: z.number().optional(),
  waitingUntil: moment.optional().describe('It has no drone, and waits until this time for one to be restored'),
  pickedUpAt: moment.optional(),
  completedAt: moment.optional(),
  trackingUrl: z.string().optional().describe('A page for the recipient, which needs no key'),
  position: position.optional(),
  confirmation: confirmation.optional(),
  failure: failure.optional(),
  lastChange: lastChange.optional(),
  late: z.boolean().optional().describe('True if the package was dropped off after the deadline'),
  packageLost: z.boolean().optional().describe('True if its drone was lost, and may have had the package'),
  resolution: resolution.optional(),
});

export type Delivery = z.infer<typeof delivery>;
