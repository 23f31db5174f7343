import type { Point } from '../../../../streams/delivery/place.ts';
import { Badge, type Tone } from '../../../console/index.ts';
import type { DroneSummary } from '../../services/drone/views.ts';
import type { Closure, Read } from '../fleet-data.ts';

/** A drone on a mission sends its position every second or so. */
const POSITION_OLD_AFTER_MS = 15_000;

export const DRONE_LOOKS = {
  flying: { label: 'Flying', tone: 'active' },
  available: { label: 'Available', tone: 'plain' },
  passedOver: { label: 'Passed over', tone: 'warn' },
  closed: { label: 'Closed', tone: 'warn' },
  grounded: { label: 'Grounded', tone: 'bad' },
} satisfies Record<string, { label: string; tone: Tone }>;

export interface ShownDrone extends DroneSummary {
  /** The API calls a drone available even if it is passed over or in a closure. */
  state: keyof typeof DRONE_LOOKS;
  closures: Closure[];
  isAway: boolean;
  /** Where to draw it: its depot, unless it is away and has said where. */
  place: Point | undefined;
  isPositionOld: boolean;
}

export function shownDrone(drone: Read<DroneSummary>, depot: Point | undefined, all: Closure[]): ShownDrone {
  const { id, status, mission, position, interruptedDeliveryId, readAt } = drone;
  const closures = all.filter(({ droneId, depotId }) => droneId === id || depotId === drone.depot);
  const isClosed = closures.some(({ from, until }) => Date.parse(from) <= readAt && readAt < Date.parse(until));
  const idle = isClosed ? 'closed' : drone.passedOver ? 'passedOver' : 'available';
  const isAway = (mission !== null && drone.action !== 'prepare') || interruptedDeliveryId !== undefined;
  return {
    ...drone,
    state: status === 'available' ? idle : status,
    closures,
    isAway,
    place: (isAway && position) || depot,
    isPositionOld: isAway && !(position && readAt - Date.parse(position.time) < POSITION_OLD_AFTER_MS),
  };
}

const DOING: Record<DroneSummary['action'], string> = {
  standBy: 'Standing by',
  prepare: 'Preparing to leave',
  flyToPickup: 'Flying to the pickup',
  wait: 'Waiting for clearance',
  pickUp: 'Picking up',
  flyToDropOff: 'Flying to the drop-off',
  return: 'Returning to its depot',
};

/** The API gives a drone's orders. Only a recent position shows that it is following them. */
export function doing({ status, action, isPositionOld }: ShownDrone): string {
  if (action === 'standBy') return status === 'grounded' ? 'Out of service' : DOING.standBy;
  return isPositionOld ? `Not known. It should be ${DOING[action].toLowerCase()}` : DOING[action];
}

export const DroneBadge = ({ drone: { state } }: { drone: ShownDrone }) => (
  <Badge tone={DRONE_LOOKS[state].tone}>{DRONE_LOOKS[state].label}</Badge>
);
