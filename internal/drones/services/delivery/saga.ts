import type { Delivery, FINAL_STATUSES, Status } from '../../../../streams/delivery/booking.ts';
import type { DeliveryScheduled } from '../../../../streams/delivery/index.ts';
import type { DataOf } from '../../../runtime/index.ts';

interface SagaOf<State extends Delivery> {
  delivery: State;
  /** The number of the newest plan received, or 0. Events about older plans are ignored. */
  assignment: number;
  /** The latest reschedule that its plan includes. Absent from what earlier versions stored. */
  revision?: number;
  /** While it waits for a drone: its owner has had `delivery.scheduled`, and this is what it was last told. */
  told?: string | undefined;
  /** The deadline that it has announced it will miss. */
  misses?: string | undefined;
  /** The drone has been told that it may pick up, so a cancel is too late. */
  cleared: boolean;
  /** The drone of this assignment waits at the pickup, and a timer will clear it. */
  clearanceDeferred?: true;
}

type FinalStatus = (typeof FINAL_STATUSES)[number];
export type ActiveStatus = Exclude<Status, 'pending' | FinalStatus>;

/** Waits for its first drone or, with `waitingUntil`, for another. */
type PendingSaga = SagaOf<Delivery & { status: 'pending' }>;
/** Has a drone and ETAs. */
export type ActiveSaga = SagaOf<DataOf<typeof DeliveryScheduled> & { status: ActiveStatus }>;
type EndedSaga = SagaOf<Delivery & { status: FinalStatus }>;

/** A delivery and the service's private state for it, tagged by `delivery.status`. */
export type Saga = PendingSaga | ActiveSaga | EndedSaga;
