// Why a drone could not finish a delivery, in words that say what to do about it.
import type { Failure } from '../../../../../streams/delivery/booking.ts';
import { FailureCode } from '../../../../../streams/delivery/failure-codes.ts';

const because = (reason: string | undefined) => (reason?.trim() ? ` (${reason.trim()})` : '');

export const pickupFailed = (reason: string | undefined): Failure => ({
  code: FailureCode.pickupFailed,
  message: `The drone could not pick the package up${because(reason)}. Have it ready at the pickup, and book again.`,
});

export const dropOffFailed = (droneId: string, depotId: string, reason: string | undefined): Failure => ({
  code: FailureCode.dropOffFailed,
  message:
    `The package could not be left at the drop-off${because(reason)}. Drone ${droneId} takes it to depot ${depotId}. ` +
    'Ask the operator for it.',
});
