// The slow search: makes room for a request by sliding other bookings, and by moving a few to other drones.
import type { Airspace } from '../fleet/airspace/airspace.ts';
import type { Slot } from '../records.ts';
import { type Budget, COST } from './budget.ts';
import { firstWhere } from './calendar.ts';
import type { Request } from './request.ts';
import { type Drone, type Pool, poolsNear } from './roster.ts';
import { bestInsertion, type Entry, type Insertion, inserted, type Sequence, type Surroundings } from './sequence.ts';
import { type Offer, Trip } from './trip.ts';

/** How many bookings one request may slide on one drone. Each of their owners gets an event. */
const MAX_SLIDES = 200;
/** How many bookings one request may take out of their sequences, to be placed anew. */
const MAX_EJECTIONS = 4;
/** How many flights on either side of a window are worth taking out. */
const NEIGHBOURS = 2;
/** How many bookings one search may read. Each may cost a read of the store. */
const MAX_BOOKINGS = 1000;

export interface RoomSearch {
  airspace: Airspace;
  now: number;
  budget: Budget;
  allowed(drone: Drone): boolean;
  /** Undefined if the slot holds no booking that may move. */
  requestIn(slot: Slot): Request | undefined;
}

/** Slots to give up, and the new places of their bookings and of the request itself. */
export interface Rearrangement {
  released: { drone: Drone; slot: Slot }[];
  placed: { request: Request; offer: Offer }[];
}

/** Changes no calendar. Tries the plans that disturb least first, until the budget is spent. */
export function makeRoom(request: Request, search: RoomSearch): Rearrangement | undefined {
  const room = new Room(search);
  for (let ejections = 0; ejections <= MAX_EJECTIONS && !search.budget.isSpent; ejections++) {
    if (room.place([request], ejections)) return room.rearrangement();
    if (!room.wasCutShort()) return undefined;
  }
  return undefined;
}

/** A way to place a request by taking others out. */
interface Exchange {
  drone: Drone;
  sequence: Sequence;
  ejected: Request[];
  /** Higher for bookings that should be easier to place anew. */
  ease: number;
}

class Room implements Surroundings {
  readonly budget: Budget;
  readonly #search: RoomSearch;
  readonly #firstSecond: number;
  readonly #maxSlides: number;
  readonly #sequences = new Map<Drone, Sequence>();
  readonly #requests = new Map<Slot, Request | undefined>();
  readonly #trips = new Map<Request, Map<Pool, Trip | undefined>>();
  readonly #allowed = new Map<Drone, boolean>();
  readonly #pools = new Map<Request, Pool[]>();
  /** Those placed on the way to the present plan. They are not taken out again, so the search cannot go in a circle. */
  readonly #settled = new Set<Request>();
  #cutShort = false;

  constructor(search: RoomSearch) {
    this.budget = search.budget;
    this.#search = search;
    this.#firstSecond = Math.ceil(search.now / 1000);
    this.#maxSlides = Math.min(MAX_SLIDES, Math.floor(search.budget.left / COST.move));
  }

  /** Whether more ejections could have found more, since this was last asked. */
  wasCutShort(): boolean {
    const was = this.#cutShort;
    this.#cutShort = false;
    return was;
  }

  /** A slot that starts at this very moment is due, and stays. */
  openFrom({ calendar }: Drone): number {
    return Math.max(Math.floor(this.#search.now / 1000) + 1, calendar.busyUntil);
  }

  tripOf(entry: Entry, { pool }: Drone): Trip | undefined {
    const request = this.#requestOf(entry);
    return request && this.#trip(request, pool);
  }

  /** Places all of them, taking out at most so many others. If it cannot, the sequences stay as they were. */
  place([request, ...rest]: Request[], ejections: number): boolean {
    if (!request) return true;
    const attempt = (drone: Drone, sequence: Sequence, ejected: Request[]) => {
      const before = this.#sequenceOf(drone);
      this.#sequences.set(drone, sequence);
      this.#settled.add(request);
      if (this.place([...ejected, ...rest], ejections - ejected.length)) return true;
      this.#settled.delete(request);
      this.#sequences.set(drone, before);
      return false;
    };
    const direct = this.#leastDisturbing(request);
    if (direct) return attempt(direct.drone, inserted(this.#sequenceOf(direct.drone), direct.insertion), []);
    if (ejections < 2) this.#cutShort = true;
    return this.#exchanges(request, ejections).some(
      ({ drone, sequence, ejected }) => !this.budget.isSpent && attempt(drone, sequence, ejected),
    );
  }

  rearrangement(): Rearrangement {
    const result: Rearrangement = { released: [], placed: [] };
    for (const [drone, sequence] of this.#sequences) {
      if (sequence === drone.calendar.slots) continue;
      const kept = new Set(sequence);
      for (const slot of drone.calendar.slots) if (!kept.has(slot)) result.released.push({ drone, slot });
      for (const entry of sequence) {
        if ('timing' in entry) result.placed.push({ request: entry.request, offer: { drone, timing: entry.timing } });
      }
    }
    return result;
  }

  /** The insertion that slides the fewest bookings, and among those the one that picks up soonest. */
  #leastDisturbing(request: Request): { drone: Drone; insertion: Insertion } | undefined {
    let best: { drone: Drone; insertion: Insertion } | undefined;
    for (const [drone, trip] of this.#candidates(request)) {
      const least = best?.insertion;
      const insertion = bestInsertion(this, drone, this.#sequenceOf(drone), trip, least?.replaced ?? this.#maxSlides);
      if (!insertion) continue;
      const gain = least ? least.replaced - insertion.replaced || least.timing.pickupAt - insertion.timing.pickupAt : 1;
      if (gain > 0) best = { drone, insertion };
      if (insertion.replaced === 0 && insertion.timing.from === trip.earliest) break;
    }
    if (best) this.#spendOnCopy(this.#sequenceOf(best.drone));
    return best;
  }

  /** Each way to fit the request in place of one booking, or of two in a row where neither alone will do. */
  #exchanges(request: Request, ejections: number): Exchange[] {
    const found: Exchange[] = [];
    if (ejections === 0) return found;
    for (const [drone, trip] of this.#candidates(request)) {
      const sequence = this.#sequenceOf(drone);
      const openFrom = this.openFrom(drone);
      const first = Math.max(
        firstWhere(sequence, ({ from }) => from >= openFrom),
        firstWhere(sequence, ({ to }) => to > trip.earliest) - NEIGHBOURS,
      );
      const end = Math.min(sequence.length, firstWhere(sequence, ({ from }) => from > trip.latest) + NEIGHBOURS);
      for (let i = first, previousFailed = false; i < end && !this.budget.isSpent; i++) {
        const single = this.#exchange(drone, trip, i, 1);
        const exchange = single ?? (previousFailed && ejections >= 2 && this.#exchange(drone, trip, i - 1, 2));
        if (exchange) found.push(exchange);
        previousFailed = !single;
      }
    }
    return found.sort((a, b) => a.ejected.length - b.ejected.length || b.ease - a.ease);
  }

  #exchange(drone: Drone, trip: Trip, start: number, count: number): Exchange | undefined {
    const whole = this.#sequenceOf(drone);
    const ejected: Request[] = [];
    let ease = 0;
    for (const entry of whole.slice(start, start + count)) {
      const own = this.tripOf(entry, drone);
      if (!own || this.#settled.has(own.request)) return undefined;
      ejected.push(own.request);
      ease += (own.latest - own.earliest + 1) / (entry.to - entry.from) ** 2;
    }
    const rest = whole.toSpliced(start, count);
    this.#spendOnCopy(whole);
    const insertion = bestInsertion(this, drone, rest, trip, this.#maxSlides);
    return insertion && { drone, sequence: inserted(rest, insertion), ejected, ease };
  }

  /** The drones that could fly it: smallest model first, and then nearest depot. */
  *#candidates(request: Request): Iterable<[Drone, Trip]> {
    for (const pool of this.#poolsNear(request)) {
      for (const drone of pool.drones) {
        if (this.budget.isSpent) return;
        this.budget.spend(1);
        const trip = this.#isAllowed(drone) ? this.#trip(request, pool) : undefined;
        if (trip && trip.earliest <= trip.latest) yield [drone, trip];
      }
    }
  }

  #isAllowed(drone: Drone): boolean {
    const allowed = this.#allowed.get(drone) ?? this.#search.allowed(drone);
    this.#allowed.set(drone, allowed);
    return allowed;
  }

  #poolsNear(request: Request): Pool[] {
    let near = this.#pools.get(request);
    if (!near) {
      near = request.capable.flatMap((group) => {
        this.budget.spend(group.pools.length);
        return this.budget.isSpent ? [] : poolsNear(group, request.pickup);
      });
      this.#pools.set(request, near);
    }
    return near;
  }

  #sequenceOf(drone: Drone): Sequence {
    return this.#sequences.get(drone) ?? drone.calendar.slots;
  }

  #spendOnCopy({ length }: Sequence): void {
    this.budget.spend(2 + (length >> 5));
  }

  #requestOf(entry: Entry): Request | undefined {
    if ('request' in entry) return entry.request;
    const known = this.#requests.get(entry);
    if (known || this.#requests.has(entry) || this.#requests.size >= MAX_BOOKINGS) return known;
    this.budget.spend(COST.firstLook);
    const request = this.#search.requestIn(entry);
    this.#requests.set(entry, request);
    return request;
  }

  #trip(request: Request, pool: Pool): Trip | undefined {
    let trips = this.#trips.get(request);
    if (!trips) {
      trips = new Map();
      this.#trips.set(request, trips);
    }
    const known = trips.get(pool);
    if (known || trips.has(pool)) return known;
    this.budget.spend(COST.firstLook);
    const trip = Trip.of(request, pool, this.#search.airspace, this.#firstSecond, this.budget);
    trips.set(pool, trip);
    return trip;
  }
}
