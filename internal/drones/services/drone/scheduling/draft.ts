import type { Failure } from '../../../../../streams/delivery/booking.ts';
import type { Reader } from '../../../../runtime/index.ts';
import { flightOf } from '../flight-records.ts';
import { type Accepted, jobIn, type Slot } from '../records.ts';
import { COST, type Credit, type Effort } from './budget.ts';
import { type Request, requestOf } from './request.ts';
import { makeRoom } from './room.ts';
import { type Drone, type Roster, TIERS, type Tier } from './roster.ts';
import { type Refusal, schedule } from './scheduler.ts';
import type { Offer } from './trip.ts';
import type { Wait } from './waiting.ts';

export type Decision = { kind: 'place'; offer: Offer } | ({ kind: 'wait' } & Wait) | { kind: 'fail'; failure: Failure };

/** All that deciding needs of a handler's context. */
export interface Moment {
  db: Reader;
  now: number;
}

/** Saves reading a job for each look at its slot. A job that moves, or whose fleet changes, has a new slot object. */
const requestsBySlot = new WeakMap<Slot, Request>();

/** The request of the job in a calendar's slot. Undefined if the slot's drone is only returning or turning around. */
export function requestIn(db: Reader, roster: Roster, slot: Slot): Request | undefined {
  const known = requestsBySlot.get(slot);
  if (known) return known;
  const job = jobIn(db, slot);
  const request = job && requestOf(roster, job);
  if (!request || 'code' in request) return undefined;
  requestsBySlot.set(slot, request);
  return request;
}

/**
 * Tries out changes in the calendars in memory, and keeps the last decision for each delivery. It writes nothing, and
 * `undo` leaves the calendars as they were. So a dry run is a draft that is not carried out, and a booking that is
 * moved several times in one draft causes one event.
 */
export class Draft {
  readonly roster: Roster;
  readonly now: number;
  readonly decisions = new Map<string, Decision>();
  /** The jobs that have been taken out, as they should be stored. */
  readonly lifted = new Map<string, Accepted>();
  /** The steps that it has spent on making room. */
  steps = 0;
  readonly #db: Reader;
  readonly #credit: Credit;
  readonly #undoes: (() => void)[] = [];

  constructor(roster: Roster, { db, now }: Moment, credit: Credit) {
    this.roster = roster;
    this.now = now;
    this.#db = db;
    this.#credit = credit;
  }

  /** Takes a job out. Its slot then counts as free, unless its drone is in the air and must first come home. */
  lift(job: Accepted): void {
    this.lifted.set(job.plan.deliveryId, job);
    if (job.state === 'waiting' || (flightOf(this.#db, job)?.stage ?? 'prepare') !== 'prepare') return;
    this.#release(this.roster.drone(job.plan.droneId), job.slot);
  }

  /** `request` gives the window in which it may slide from now on. */
  hold(request: Request, offer: Offer): Offer {
    const { calendar } = offer.drone;
    const slot = { id: -1, from: offer.timing.from, to: offer.timing.to };
    calendar.hold(slot);
    this.#undoes.push(() => calendar.release(slot));
    requestsBySlot.set(slot, request);
    this.decisions.set(request.deliveryId, { kind: 'place', offer });
    return offer;
  }

  /**
   * Takes a free gap, or else makes room. `window` is that in which it may slide later, if that is another. `refused`
   * is the answer of the first search for a gap, if that has been made.
   */
  place(request: Request, window = request, refused?: Refusal): Offer | Refusal {
    const [first = 'regular', second] = TIERS.filter((tier) => this.roster.open[tier] > 0);
    const found = this.#placeIn(first, request, window, refused);
    if ('drone' in found || !found.crowded || !second) return found;
    const lastResort = this.#placeIn(second, request, window);
    return 'drone' in lastResort ? lastResort : found;
  }

  /** Takes a free gap on a regular drone, and moves nobody. */
  placeInGap(request: Request, window = request): Offer | undefined {
    const found = schedule(this.roster, request, this.now, 'regular');
    return 'drone' in found ? this.hold(window, found) : undefined;
  }

  /** Makes room among some drones only, and never on one that is passed over. */
  placeAmong(allowed: (drone: Drone) => boolean, request: Request, window = request): Offer | undefined {
    return this.#makeRoom(request, window, 'brief', (drone) => drone.tier === 'regular' && allowed(drone));
  }

  undo(): void {
    for (const undo of this.#undoes.splice(0).reverse()) undo();
  }

  #placeIn(tier: Tier, request: Request, window: Request, refused?: Refusal): Offer | Refusal {
    const found = refused ?? schedule(this.roster, request, this.now, tier);
    if ('drone' in found) return this.hold(window, found);
    if (!found.crowded || this.roster.open[tier] === 0) return found;
    const effort = Number.isFinite(request.lastDropOff) ? 'full' : 'spare';
    return this.#makeRoom(request, window, effort, (drone) => drone.tier === 'regular' || drone.tier === tier) ?? found;
  }

  #makeRoom(request: Request, window: Request, effort: Effort, allowed: (drone: Drone) => boolean): Offer | undefined {
    const { roster, now } = this;
    const found = this.#credit.pay(effort, (budget) => {
      const granted = budget.left;
      const search = { airspace: roster.airspace, now, budget, allowed };
      const room = makeRoom(request, { ...search, requestIn: (slot) => requestIn(this.#db, roster, slot) });
      budget.spend((room?.released.length ?? 0) * COST.move);
      this.steps += granted - budget.left;
      return room;
    });
    if (!found) return undefined;
    for (const { drone, slot } of found.released) this.#release(drone, slot);
    for (const placed of found.placed) this.hold(placed.request === request ? window : placed.request, placed.offer);
    return found.placed.find((placed) => placed.request === request)?.offer;
  }

  #release({ calendar }: Drone, slot: Slot): void {
    const held = calendar.release(slot);
    this.#undoes.push(() => calendar.hold(held));
  }
}
