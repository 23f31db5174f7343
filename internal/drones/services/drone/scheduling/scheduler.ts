// The fast search: a gap that is free as the calendars stand.
import type { Failure } from '../../../../../streams/delivery/booking.ts';
import { flightTime, KM_PER_DEGREE, kilometres } from '../fleet/geodesy.ts';
import { firstWhere } from './calendar.ts';
import type { GapIndex } from './gap-index.ts';
import * as refusals from './refusals.ts';
import type { Request } from './request.ts';
import type { Drone, ModelGroup, Pool, Roster, Tier } from './roster.ts';
import { type Obstacle, type Offer, type Timing, Trip } from './trip.ts';

/** Each step up in load limit must gain this much, which keeps large drones free for the loads that need them. */
const LARGER_MODEL_MS = 60_000;

/** Gaps that fall in closed hours are skipped one run at a time. */
const MAX_GAPS = 100;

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
  /** Why pools could not serve it, even with empty calendars. */
  readonly #obstacles: Obstacle[] = [];
  /** The soonest drop-off among those that miss the deadline. */
  #soonestLate = Number.POSITIVE_INFINITY;
  /** The soonest pickup that opening hours put off for too long. */
  #soonestOpen: number | undefined;

  constructor(roster: Roster, request: Request, now: number, tier: Tier) {
    this.#roster = roster;
    this.#request = request;
    this.#tier = tier;
    this.#earliestStart = Math.ceil(now / 1000);
    this.#wanted = Math.max(now, request.firstPickup);
  }

  /** Walks north and south from the pickup, and stops once latitude alone rules out the depots beyond. */
  through(group: ModelGroup): void {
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
    if (Number.isFinite(this.#soonestLate)) return refusals.deadlineUnreachable(lastDropOff, this.#soonestLate);
    if (this.crowded) return refusals.noCapacity(this.#wanted);
    if (this.#obstacles.some(({ kind }) => kind === 'hours')) return refusals.closed(this.#wanted, this.#soonestOpen);
    const zone = this.#obstacles.find((obstacle) => obstacle.kind === 'zone');
    if (zone) return refusals.restrictedAirspace(zone.name);
    return this.#obstacles.length > 0 ? refusals.detourTooLong : refusals.outOfRange(straightKm, capable);
  }

  #kmOfLatitude({ site }: Pool): number {
    return Math.abs(site.point.latitude - this.#request.pickup.point.latitude) * KM_PER_DEGREE;
  }

  #score({ loadClass }: ModelGroup, pickupAt: number, dropOffAt: number): number {
    return this.#request.expedited ? dropOffAt : pickupAt + loadClass * LARGER_MODEL_MS;
  }

  /** Models come smallest first, so a later one must be strictly better. */
  #beatsBest({ model }: ModelGroup, score: number, approachKm: number): boolean {
    if (!this.best) return true;
    if (score !== this.best.score) return score < this.best.score;
    return model === this.best.offer.drone.model && approachKm < this.best.approachKm;
  }

  /** Judges by an idle drone that flies straight, which nothing can better. */
  #couldWin(group: ModelGroup, approachKm: number): boolean {
    if (!this.best) return true;
    const { speedKmh } = group.model;
    const pickupAt = Math.max(this.#wanted, Math.round(this.#earliestStart * 1000 + flightTime(approachKm, speedKmh)));
    const dropOffAt = pickupAt + Math.round(flightTime(this.#request.straightKm, speedKmh));
    return this.#beatsBest(group, this.#score(group, pickupAt, dropOffAt), approachKm);
  }

  #consider(group: ModelGroup, pool: Pool): void {
    const approachKm = kilometres(pool.site.location, this.#request.pickup.location);
    if (!this.#couldWin(group, approachKm)) return;
    const trip = Trip.of(this.#request, pool, this.#roster.airspace, this.#earliestStart);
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
    } else if (!isPossible || (found && found.timing.pickupAt <= this.#request.lastPickup)) {
      this.#soonestLate = Math.min(this.#soonestLate, (found?.timing ?? ideal).dropOffAt);
    }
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
