// The fast search: a gap that is free as the calendars stand.
import type { Failure } from '../../../../../streams/delivery/booking.ts';
import { flightTime, KM_PER_DEGREE, kilometres } from '../fleet/geodesy.ts';
import { Budget } from './budget.ts';
import { firstWhere } from './calendar.ts';
import type { GapIndex } from './gap-index.ts';
import * as refusals from './refusals.ts';
import type { Request } from './request.ts';
import { type Drone, type ModelGroup, type Pool, poolsNear, type Roster, type Tier } from './roster.ts';
import { carryingTime, type Obstacle, type Offer, type Timing, Trip } from './trip.ts';

/** Each step up in load limit must gain this much, which keeps large drones free for the loads that need them. */
const LARGER_MODEL_MS = 60_000;

/** Gaps that fall in closed hours are skipped one run at a time. */
const MAX_GAPS = 100;

/** Bounds one model's routing round zones. Once it is spent, its further depots are not tried. */
const ROUTING_STEPS = 50_000;

export interface Refusal {
  failure: Failure;
  /** A drone with an empty calendar could serve it, so moving other bookings may help. */
  crowded: boolean;
}

/**
 * The capable drone that picks up soonest, or for an expedited booking the one that drops off soonest. On a tie the
 * smaller model wins, and then the nearer depot.
 */
export function schedule(roster: Roster, request: Request, now: number, tier: Tier): Offer | Refusal {
  const search = new Search(roster, request, now, tier);
  for (const group of request.capable) search.through(group);
  return search.best?.offer ?? { failure: search.failure(), crowded: search.crowded };
}

class Search {
  best: { offer: Offer; score: number; approachKm: number } | undefined;
  crowded = false;
  readonly #roster: Roster;
  readonly #request: Request;
  readonly #tier: Tier;
  readonly #earliestStart: number;
  readonly #wanted: number;
  #routing: Budget | undefined;
  /** Why pools could not serve it, even with empty calendars. */
  readonly #obstacles: Obstacle[] = [];
  #missesDeadline = false;
  /** The soonest drop-off after the deadline for which a drone was found free. */
  #soonestFree: number | undefined;
  /** The soonest pickup that opening hours put off for too long. */
  #soonestOpen: number | undefined;

  constructor(roster: Roster, request: Request, now: number, tier: Tier) {
    this.#roster = roster;
    this.#request = request;
    this.#tier = tier;
    this.#earliestStart = Math.ceil(now / 1000);
    this.#wanted = Math.max(now, request.firstPickup);
  }

  through(group: ModelGroup): void {
    if (this.#roster.airspace.isEmpty) this.#byLatitude(group);
    else if (this.#couldWin(group, 0)) this.#byDistance(group);
  }

  /** Routing round zones costs more than sorting, so the depot that is likeliest to win comes first. */
  #byDistance(group: ModelGroup): void {
    this.#routing = new Budget(ROUTING_STEPS);
    for (const pool of poolsNear(group, this.#request.pickup)) {
      const approachKm = kilometres(pool.site.location, this.#request.pickup.location);
      if (this.#routing.isSpent || !this.#couldWin(group, approachKm)) return;
      if (!this.crowded || this.#isWorthRouting(group, pool, approachKm)) this.#consider(group, pool);
    }
  }

  /** Whether the pool's calendars would let it win if it could fly straight. */
  #isWorthRouting(group: ModelGroup, { site, gaps }: Pool, approachKm: number): boolean {
    const { straightKm, dropOff, firstPickup, lastPickup, lastDropOff } = this.#request;
    const { speedKmh, turnaroundMinutes, pickupMinutes = 0, dropOffMinutes = 0 } = group.model;
    const km = approachKm + straightKm + kilometres(dropOff.location, site.location);
    const seconds = flightTime(km, speedKmh) / 1000 + (turnaroundMinutes + pickupMinutes + dropOffMinutes) * 60;
    const ideal = Math.max(this.#earliestStart, Math.floor((firstPickup - flightTime(approachKm, speedKmh)) / 1000));
    const gap = km <= group.rangeKm && gaps[this.#tier].soonest(ideal, Math.floor(seconds));
    if (!gap) return false;
    const start = Math.max(ideal, gap.start);
    const { pickupAt, dropOffAt } = this.#atBest(group, approachKm, start);
    if (pickupAt > lastPickup) return false;
    if (dropOffAt > lastDropOff) this.#missesDeadline = true;
    return dropOffAt <= lastDropOff && this.#couldWin(group, approachKm, start);
  }

  /** Walks north and south from the pickup, and stops once latitude alone rules out the depots beyond. */
  #byLatitude(group: ModelGroup): void {
    const { pools, rangeKm } = group;
    const { latitude } = this.#request.pickup.point;
    let north = firstWhere(pools, ({ site }) => site.point.latitude >= latitude);
    let south = north - 1;
    for (;;) {
      const toNorth = north < pools.length ? this.#kmOfLatitude(pools[north] as Pool) : Number.POSITIVE_INFINITY;
      const toSouth = south >= 0 ? this.#kmOfLatitude(pools[south] as Pool) : Number.POSITIVE_INFINITY;
      const atLeastKm = Math.min(toNorth, toSouth);
      if (2 * atLeastKm > rangeKm || !this.#couldWin(group, atLeastKm)) return;
      this.#consider(group, pools[toNorth <= toSouth ? north++ : south--] as Pool);
    }
  }

  failure(): Failure {
    const { lastDropOff, straightKm, capable } = this.#request;
    if (this.#missesDeadline) return refusals.deadlineUnreachable(lastDropOff, this.#soonestFree);
    if (this.crowded) return this.#areAllGrounded() ? refusals.allGrounded : refusals.noCapacity(this.#wanted);
    if (this.#obstacles.some(({ kind }) => kind === 'hours')) return refusals.closed(this.#wanted, this.#soonestOpen);
    const zone = this.#obstacles.find((obstacle) => obstacle.kind === 'zone');
    if (zone) return refusals.restrictedAirspace(zone.name, this.#everEnds(zone.name));
    return this.#obstacles.length > 0 ? refusals.detourTooLong : refusals.outOfRange(straightKm, capable);
  }

  #areAllGrounded(): boolean {
    const { capable, pickup } = this.#request;
    const couldServe = ({ site, drones }: Pool, rangeKm: number) =>
      2 * kilometres(site.location, pickup.location) <= rangeKm && drones.some(({ tier }) => tier);
    return !capable.some(({ pools, rangeKm }) => pools.some((pool) => couldServe(pool, rangeKm)));
  }

  #everEnds(zone: string): boolean {
    const {
      name: _,
      from: __,
      ...times
    } = this.#roster.fleet.zones?.features.find((it) => it.properties.name === zone)?.properties ?? {};
    return Object.values(times).some(Boolean);
  }

  #kmOfLatitude({ site }: Pool): number {
    return Math.abs(site.point.latitude - this.#request.pickup.point.latitude) * KM_PER_DEGREE;
  }

  #score({ loadClass }: ModelGroup, pickupAt: number, dropOffAt: number): number {
    return (this.#request.expedited ? dropOffAt : pickupAt) + loadClass * LARGER_MODEL_MS;
  }

  /** Models come smallest first, so a later one must be strictly better. */
  #beatsBest({ model }: ModelGroup, score: number, approachKm: number): boolean {
    if (!this.best) return true;
    if (score !== this.best.score) return score < this.best.score;
    return model === this.best.offer.drone.model && approachKm < this.best.approachKm;
  }

  /** The times of a drone that leaves at that second and flies straight to the pickup, which nothing can better. */
  #atBest({ model }: ModelGroup, approachKm: number, start: number) {
    const pickupAt = Math.max(this.#wanted, Math.round(start * 1000 + flightTime(approachKm, model.speedKmh)));
    const km = this.best?.offer.timing.route.toDropOff.km ?? this.#request.straightKm;
    return { pickupAt, dropOffAt: pickupAt + carryingTime(km, model) };
  }

  #couldWin(group: ModelGroup, approachKm: number, start = this.#earliestStart): boolean {
    if (!this.best) return true;
    const { pickupAt, dropOffAt } = this.#atBest(group, approachKm, start);
    return this.#beatsBest(group, this.#score(group, pickupAt, dropOffAt), approachKm);
  }

  #consider(group: ModelGroup, pool: Pool): void {
    const approachKm = kilometres(pool.site.location, this.#request.pickup.location);
    if (!this.#couldWin(group, approachKm)) return;
    const trip = Trip.of(this.#request, pool, this.#roster.airspace, this.#earliestStart, this.#routing);
    if (!trip) return;
    const ideal = trip.soonest(trip.earliest);
    const isPossible = ideal !== undefined && trip.meets(ideal);
    if (isPossible) this.crowded = true;
    else if (this.#isObstructed(trip, ideal)) return;
    if (!ideal) return;

    const found = firstGap(trip, ideal, pool.gaps[this.#tier]);
    if (found && trip.meets(found.timing)) {
      const { timing } = found;
      const score = this.#score(group, timing.pickupAt, timing.dropOffAt);
      if (!this.#beatsBest(group, score, approachKm)) return;
      this.best = { offer: { drone: pool.drones[found.drone] as Drone, timing }, score, approachKm };
    } else if (found && found.timing.pickupAt <= this.#request.lastPickup) {
      this.#missesDeadline = true;
      this.#soonestFree = Math.min(this.#soonestFree ?? Infinity, found.timing.dropOffAt);
    } else if (!isPossible) this.#missesDeadline = true;
  }

  /** Notes what keeps even an idle drone from the window, unless that is best explained as a deadline too near. */
  #isObstructed({ obstacle }: Trip, ideal: Timing | undefined): boolean {
    const missesDeadline = ideal !== undefined && ideal.dropOffAt > this.#request.lastDropOff;
    if (missesDeadline && obstacle?.kind !== 'zone') return false;
    if (obstacle) this.#obstacles.push(obstacle);
    else this.crowded = true;
    if (ideal && obstacle?.kind === 'hours')
      this.#soonestOpen = Math.min(this.#soonestOpen ?? Infinity, ideal.pickupAt);
    return true;
  }
}

/** The soonest flight that fits a gap, and the number of its drone. */
function firstGap(trip: Trip, ideal: Timing, gaps: GapIndex): { timing: Timing; drone: number } | undefined {
  let timing: Timing | undefined = ideal;
  for (let tries = 0; timing && tries < MAX_GAPS; tries++) {
    const gap = gaps.soonest(timing.from, timing.to - timing.from);
    if (!gap) return undefined;
    if (gap.start > timing.from) timing = trip.soonest(gap.start);
    if (timing && timing.to <= gap.end) return { timing, drone: gap.drone };
  }
  return undefined;
}
