// A saga as it is stored. What every scheduled delivery has is kept by position, and anything else by name.
import { booking, type Delivery, type Status } from '../../../../streams/delivery/booking.ts';
import {
  otherFields,
  type PackedBooking,
  type PackedTerms,
  packBooking,
  packTerms,
  unpackBooking,
  unpackTerms,
} from '../../../../streams/delivery/packed.ts';
import type { Saga } from './saga.ts';

type PackedSaga = [
  createdAt: number,
  booking: PackedBooking,
  terms: PackedTerms | 0,
  otherDetails: Partial<Delivery> | 0,
  assignment: number,
  revision: number | null,
  cleared: number,
  otherState: Partial<Saga> | 0,
];

const UNPLANNED = new Set([...Object.keys(booking.shape), 'status', 'createdAt']);
const PLANNED = new Set([...UNPLANNED, 'droneId', 'pickupETA', 'deliveryETA', 'distanceKm']);
const STATE = new Set(['delivery', 'assignment', 'revision', 'cleared']);

/** In milliseconds. */
export const CREATED_AT = "coalesce(saga ->> 0, round(1000 * unixepoch(saga ->> '$.delivery.createdAt', 'subsec')))";

export function packSaga(saga: Saga): string {
  const { delivery } = saga;
  const { droneId, pickupETA, deliveryETA, distanceKm } = delivery;
  const isPlanned = droneId !== undefined && pickupETA && deliveryETA && distanceKm !== undefined;
  return JSON.stringify([
    Date.parse(delivery.createdAt),
    packBooking(delivery),
    isPlanned ? packTerms(delivery, { droneId, pickupETA, deliveryETA, distanceKm }) : 0,
    otherFields<Delivery>(delivery, isPlanned ? PLANNED : UNPLANNED),
    saga.assignment,
    saga.revision ?? null,
    Number(saga.cleared),
    otherFields(saga, STATE),
  ] satisfies PackedSaga);
}

export interface SagaRow {
  id: string;
  status: Status;
  saga: string;
}

/** Versions before 0.4 stored the saga itself, and such a row stays as it is until the saga changes. */
export function unpackSaga({ id, status, saga: json }: SagaRow): Saga {
  const stored: PackedSaga | Saga = JSON.parse(json);
  if (!Array.isArray(stored)) return stored;
  const [created, booking, terms, otherDetails, assignment, revision, cleared, otherState] = stored;
  const createdAt = new Date(created).toISOString();
  const delivery: Delivery = Object.assign(unpackBooking(id, booking), { status, createdAt });
  if (terms) Object.assign(delivery, unpackTerms(delivery, terms));
  if (otherDetails) Object.assign(delivery, otherDetails);
  const saga = { delivery, assignment, cleared: cleared === 1 } as Saga;
  if (revision !== null) saga.revision = revision;
  return otherState ? Object.assign(saga, otherState) : saga;
}
