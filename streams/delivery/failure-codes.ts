/**
 * Why the built-in services fail a delivery or refuse a change. The events' schema accepts any string as a code, so
 * that other services can add their own.
 */
export const FailureCode = {
  unknownPlace: 'unknown_place',
  tooHeavy: 'too_heavy',
  outOfRange: 'out_of_range',
  deadlineUnreachable: 'deadline_unreachable',
  restrictedAirspace: 'restricted_airspace',
  noCapacity: 'no_capacity',
  timedOut: 'timed_out',
  notFlown: 'not_flown',
  pickupFailed: 'pickup_failed',
  dropOffFailed: 'dropoff_failed',
  droneLost: 'drone_lost',
  recoveryNeeded: 'recovery_needed',
  notConfirmed: 'not_confirmed',
  tooLate: 'too_late',
} as const;

const AFTER_PICKUP: unknown[] = [FailureCode.dropOffFailed, FailureCode.recoveryNeeded, FailureCode.notConfirmed];

/** Whether a delivery that failed with this code has had its package picked up, or may have. */
export const isAfterPickup = (code: string | undefined): boolean => AFTER_PICKUP.includes(code);
