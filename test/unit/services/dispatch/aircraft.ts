// One drone on one mission. It flies the legs that it is ordered to, at its own pace, and counts the distance.
import type { Mission, Orders, Report } from '../../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../../streams/delivery/place.ts';
import { HOUR, MINUTE } from '../samples.ts';
import { km, kmAlong } from './rules.ts';

const LEGS = { flyToPickup: 'toPickup', flyToDropOff: 'toDropOff', return: 'toDepot' } as const;
const REPORTS = { flyToPickup: 'arrived', pickUp: 'pickedUp', flyToDropOff: 'droppedOff', return: 'returned' } as const;

export class Aircraft {
  mission: Mission;
  action: Orders['action'] = 'prepare';
  /** What is left of its leg, from where it is. */
  leg: Point[];
  flownKm = 0;
  /** When it will have carried out its order. */
  doneAt = Number.POSITIVE_INFINITY;
  /** Something has happened for which the service may change its plan. */
  isDisturbed: boolean;
  readonly #kmPerMs: number;
  #movedAt = 0;

  /** `pace` is the share of the planned speed that it makes. */
  constructor(mission: Mission, pace: number) {
    this.mission = mission;
    this.leg = [mission.depot];
    this.isDisturbed = pace < 1;
    this.#kmPerMs = (pace * mission.speedKmh) / HOUR;
  }

  /** Flies on until now, and gives the report that it then has to make. */
  moveTo(now: number): Report {
    let left = now >= this.doneAt ? Number.POSITIVE_INFINITY : (now - this.#movedAt) * this.#kmPerMs;
    this.#movedAt = now;
    while (this.leg.length > 1 && left > 0) {
      const [from, to, ...rest] = this.leg;
      const step = Math.min(left, km(from, to));
      const along = (axis: 'latitude' | 'longitude') => from[axis] + (step / km(from, to)) * (to[axis] - from[axis]);
      const isThere = step === km(from, to);
      this.leg = isThere
        ? [to, ...rest]
        : [{ latitude: along('latitude'), longitude: along('longitude') }, to, ...rest];
      this.flownKm += step;
      left -= step;
    }
    const event = now >= this.doneAt ? REPORTS[this.action] : undefined;
    return { missionId: this.mission.id, event, position: this.leg[0] };
  }

  /** Takes the answer to a report, in which a new leg starts at the position that it gave. */
  obey(action: Orders['action'], mission: Mission, now: number): void {
    const isRepeat = action === this.action && mission.reroutes === this.mission.reroutes;
    const leg = mission.waypoints[LEGS[action]];
    this.mission = mission;
    if (isRepeat && (!leg || this.leg.length === 1 || km(leg[0], this.leg[0]) > 0)) return;
    if (isRepeat && action === 'flyToPickup') return;
    if (action === 'pickUp' && this.action === 'pickUp') return;
    this.action = action;
    this.leg = leg ?? [this.leg[0]];
    this.#movedAt = now;
    const minutes = { pickUp: mission.pickupMinutes, flyToDropOff: mission.dropOffMinutes }[action] ?? 0;
    const time = Math.round(kmAlong(this.leg) / this.#kmPerMs) + minutes * MINUTE;
    this.doneAt = action === 'wait' ? Number.POSITIVE_INFINITY : now + time;
  }
}
