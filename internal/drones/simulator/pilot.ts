import geodesy from 'geographiclib-geodesic';
import { match } from 'ts-pattern';
import { ACTIONS, droneSubject, type Mission, type Orders, type Report } from '../../../streams/delivery/drone-link.ts';
import type { Point } from '../../../streams/delivery/place.ts';
import { ask, type Bus, type Clock } from '../../platform/index.ts';
import { kmBetween, restOf } from '../services/drone/legs.ts';

const { WGS84 } = geodesy.Geodesic;
const REPORT_TIMEOUT_MS = 2000;
const REPORT_RETRY_MS = 500;
const SAME_PLACE_KM = 0.001;

interface Link {
  bus: Bus;
  droneId: string;
  positionEvery: number;
  onOrders(orders: Orders): void;
}

/** One drone on one mission. It carries out its latest order, and reports when that is done. */
export class Pilot {
  readonly mission: Mission;
  readonly #clock: Clock;
  readonly #link: Link;
  #position: () => Point;
  #action: Orders['action'] = 'standBy';
  #reroutes = 0;
  #cancelStep = () => {};
  #cancelBeacon = () => {};

  constructor(clock: Clock, link: Link, mission: Mission, { latitude, longitude }: Point) {
    this.mission = mission;
    this.#clock = clock;
    this.#link = link;
    this.#position = () => ({ latitude, longitude });
    this.#beacon();
  }

  /** Within a mission orders only move forward, so an earlier one is a late copy. */
  follow(action: Orders['action'], { waypoints, pickupMinutes, dropOffMinutes, reroutes = 0 }: Mission): void {
    const hasNewLeg =
      action === this.#action && reroutes > this.#reroutes && (action === 'flyToDropOff' || action === 'return');
    if (ACTIONS.indexOf(action) <= ACTIONS.indexOf(this.#action) && !hasNewLeg) return;
    this.#reroutes = reroutes;
    this.#action = action;
    this.#hold();
    const after = (minutes: number, event: Report['event']) => () => {
      if (minutes === 0) this.#report(event);
      else this.#cancelStep = this.#clock.after(Math.ceil(minutes * 60_000), () => this.#report(event));
    };
    match(action)
      .with('prepare', () => this.#report('ready'))
      .with('flyToPickup', () => this.#fly(waypoints.toPickup, after(0, 'arrived')))
      .with('pickUp', after(pickupMinutes, 'pickedUp'))
      .with('flyToDropOff', () => {
        const then = after(dropOffMinutes, 'droppedOff');
        if (reroutes > 0) this.#flyFromHere(waypoints, 'toDropOff', then);
        else this.#fly(waypoints.toDropOff, then);
      })
      .with('return', () => this.#flyFromHere(waypoints, 'toDepot', after(0, 'returned')))
      .with('wait', 'standBy', () => {})
      .exhaustive();
  }

  stop(): void {
    this.#cancelStep();
    this.#cancelBeacon();
  }

  #hold(): void {
    const here = this.#position();
    this.#cancelStep();
    this.#position = () => here;
  }

  /** A leg that starts elsewhere was planned from an old position, so the drone asks for one from where it is. */
  #flyFromHere(waypoints: Mission['waypoints'], name: 'toDropOff' | 'toDepot', then: () => void): void {
    const [start] = waypoints[name];
    if (start && kmBetween(start, this.#position()) <= SAME_PLACE_KM) this.#fly(waypoints[name], then);
    else {
      this.#report(undefined, (orders) => {
        const { mission, action } = orders;
        if (mission?.id === this.mission.id && action === this.#action) this.#fly(mission.waypoints[name], then);
        else this.#link.onOrders(orders);
      });
    }
  }

  /** Flies what is left of the leg, which after a restart is not all of it. */
  #fly(leg: Point[], then: () => void): void {
    const next = ([to, ...rest]: Point[]): void => (to ? this.#flyTo(to, () => next(rest)) : then());
    next(restOf(leg, this.#position()).slice(1));
  }

  #flyTo(to: Point, then: () => void): void {
    const from = this.#position();
    const { s12: metres = 0, azi1 = 0 } = WGS84.Inverse(from.latitude, from.longitude, to.latitude, to.longitude);
    const metresPerMs = this.mission.speedKmh / 3600;
    const leftAt = this.#clock.now();
    this.#position = () => {
      const flown = Math.min(metres, (this.#clock.now() - leftAt) * metresPerMs);
      const { lat2 = 0, lon2 = 0 } = WGS84.Direct(from.latitude, from.longitude, azi1, flown);
      return { latitude: Number(lat2.toFixed(6)), longitude: Number(lon2.toFixed(6)) };
    };
    this.#cancelStep = this.#clock.after(Math.ceil(metres / metresPerMs), () => {
      // A timer may fire a millisecond early by the clock, which would leave a fast drone short of the place.
      this.#position = () => ({ latitude: to.latitude, longitude: to.longitude });
      then();
    });
  }

  #report(event: Report['event'], onOrders = this.#link.onOrders): void {
    const { bus, droneId } = this.#link;
    const report: Report = { missionId: this.mission.id, event, position: this.#position() };
    let wanted = true;
    this.#cancelStep = () => {
      wanted = false;
    };
    ask<Orders>(bus, droneSubject(droneId, 'report'), report, REPORT_TIMEOUT_MS).then(
      (orders) => wanted && onOrders(orders),
      () => {
        if (wanted) this.#cancelStep = this.#clock.after(REPORT_RETRY_MS, () => this.#report(event, onOrders));
      },
    );
  }

  #beacon(): void {
    const { bus, droneId, positionEvery } = this.#link;
    this.#cancelBeacon = this.#clock.after(positionEvery, () => {
      bus.notify(droneSubject(droneId, 'position'), JSON.stringify(this.#position()));
      this.#beacon();
    });
  }
}
