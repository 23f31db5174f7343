import type { DroneDelayed } from '../../../../../streams/delivery/index.ts';
import type { DroneLink } from '../drone-link.ts';
import type { Assignments } from '../scheduling/assignments.ts';
import type { CalendarContext } from '../scheduling/effects.ts';
import type { Roster } from '../scheduling/roster.ts';
import type { GroundingContext, Groundings } from './groundings.ts';

/** The parts of the drone service that flights depend on. */
export interface Parts {
  roster: Roster;
  link: DroneLink;
  assignments: Assignments;
  groundings: Groundings;
  /** How long a drone on a mission may say nothing. */
  droneSilence: number;
}

export type FlightContext = GroundingContext & CalendarContext<typeof DroneDelayed>;
