import { DroneDelayed } from '../../../../../streams/delivery/index.ts';
import { type Flight, updateDrone } from '../flight-records.ts';
import { forecast } from '../forecast.ts';
import { jobIn } from '../records.ts';
import { type Drone, turnaroundMs } from '../scheduling/roster.ts';
import type { FlightContext, Parts } from './parts.ts';
import { tracking } from './tracking.ts';

/** A forecast is not exact, so one that is this little past the deadline is not yet a delay. */
const FORECAST_ERROR_MS = 5000;

/** Announces, once, that a flight will miss its deadline, and tells the planner when its drone will be ready again. */
export function noteProgress({ link, assignments }: Parts, context: FlightContext, drone: Drone, flight: Flight): void {
  const { db, now, emit } = context;
  const position = link.position(db, drone.id);
  const { dropOffAt, homeAt } = forecast(flight, position, now);
  const plan = jobIn(db, flight.slot)?.plan;
  const deadline = plan?.deadline;
  if (deadline && flight.misses !== deadline && Math.max(now, dropOffAt - FORECAST_ERROR_MS) > Date.parse(deadline)) {
    updateDrone(db, drone.id, { flight: { ...flight, misses: deadline } });
    const identity = `${flight.mission.id}/${deadline}`;
    emit(DroneDelayed, { ...plan, ...tracking(flight, plan, position, now) }, { identity });
  }
  assignments.runsUntil(context, drone, homeAt + turnaroundMs(drone.model));
}
