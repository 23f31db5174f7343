export type { Booking, Delivery, Failure, Plan, Status } from './booking.ts';
export * from './events.ts';
