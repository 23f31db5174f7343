import type { Point } from '../../../../../streams/delivery/place.ts';
import type { Airspace, ZoneSet } from '../fleet/airspace/airspace.ts';
import type { Model } from '../fleet/fleet.ts';
import { flightTime, kilometres } from '../fleet/geodesy.ts';
import type { Timetable } from '../fleet/timetable.ts';
import { usableKm } from '../legs.ts';
import { type Budget, COST } from './budget.ts';
import type { Calendar, Interval } from './calendar.ts';
import type { Request } from './request.ts';
import { type Drone, type Pool, turnaroundMs } from './roster.ts';

export interface Leg {
  readonly km: number;
  /** The corners between its two ends. */
  readonly waypoints: Point[];
}

export interface Route {
  readonly depot: Point;
  readonly pickup: Point;
  readonly dropOff: Point;
  readonly toPickup: Leg;
  readonly toDropOff: Leg;
  readonly toDepot: Leg;
}

/** A route with its durations, in milliseconds. */
interface Course {
  readonly route: Route;
  readonly approach: number;
  readonly carrying: number;
  readonly home: number;
}

/** One flight. Its interval runs from leaving the depot to being ready again; its other times are in milliseconds. */
export interface Timing extends Interval {
  readonly pickupAt: number;
  readonly dropOffAt: number;
  readonly route: Route;
}

export interface Offer {
  readonly drone: Drone;
  readonly timing: Timing;
}

/** What keeps a flight from leaving. */
export type Obstacle = { kind: 'hours' } | { kind: 'detour' } | { kind: 'zone'; name: string; holds?: Point };

/** Hours and zones repeat for ever, so the search for a time that suits them all has to stop somewhere. */
const MAX_POSTPONEMENTS = 100;
/** After this many zones have ended in vain, it waits until the straight path is clear. */
const MAX_REROUTES = 4;

const HOURS: Obstacle = { kind: 'hours' };
const DETOUR: Obstacle = { kind: 'detour' };
const NO_CORNERS: Point[] = [];
const straightLeg = (km: number): Leg => ({ km, waypoints: NO_CORNERS });
const duration = ({ approach, carrying, home }: Course) => approach + carrying + home;

const isBent = ({ route }: Course) => route.toPickup.waypoints.length + route.toDropOff.waypoints.length > 0;

/** The drone may reach the pickup up to a second early, and wait. */
const landsBy = (course: Course, from: number) => from + duration(course) + 1000;

/** From reaching the pickup until the package has been left, in milliseconds. */
export const carryingTime = (km: number, { speedKmh, pickupMinutes = 0, dropOffMinutes = 0 }: Model): number =>
  Math.round(flightTime(km, speedKmh) + (pickupMinutes + dropOffMinutes) * 60_000);

/** How long a visit must be put off to fall within opening hours, or at least to reach the next opening. */
function waitFor(hours: Timetable | undefined, from: number, until: number): number {
  if (!hours) return 0;
  const span = hours.spanFrom(from);
  if (span.from > from) return span.from - from;
  return until <= span.until ? 0 : hours.spanFrom(span.until).from - from;
}

/** One request as the drones of one pool would fly it: when it can leave, and by which route. */
export class Trip {
  /** The first and last second at which it is worth leaving. Not every second between them need be possible. */
  readonly earliest: number;
  readonly latest: number;
  /** What last put the flight off. A zone is not forgotten for opening hours. */
  obstacle: Obstacle | undefined;
  readonly request: Request;
  readonly #pool: Pool;
  readonly #airspace: Airspace;
  readonly #budget: Budget | undefined;
  readonly #straight: Course;
  #courses: Map<string, Course | Obstacle> | undefined;
  /** The course last found, and a time in which no zone begins or ends. */
  #steady: { course: Course; from: number; until: number } | undefined;

  /** Undefined if even the straight way is out of range. It leaves at the second `notBefore` or later. */
  static of(request: Request, pool: Pool, airspace: Airspace, notBefore: number, budget?: Budget): Trip | undefined {
    const approachKm = kilometres(pool.site.location, request.pickup.location);
    const homeKm = kilometres(request.dropOff.location, pool.site.location);
    if (approachKm + request.straightKm + homeKm > usableKm(pool.model)) return undefined;
    return new Trip(request, pool, airspace, notBefore, budget, approachKm, homeKm);
  }

  private constructor(
    request: Request,
    pool: Pool,
    airspace: Airspace,
    notBefore: number,
    budget: Budget | undefined,
    approachKm: number,
    homeKm: number,
  ) {
    this.request = request;
    this.#pool = pool;
    this.#airspace = airspace;
    this.#budget = budget;
    const straight = this.#courseOf(straightLeg(approachKm), straightLeg(request.straightKm), straightLeg(homeKm));
    this.#straight = straight;
    const likely = this.#courseAt(Math.max(notBefore, this.#idealStart(straight)));
    this.earliest = Math.max(notBefore, this.#idealStart('kind' in likely ? straight : likely));
    const lastPickup = Math.min(request.lastPickup, request.lastDropOff - straight.carrying);
    this.latest = Math.floor((lastPickup - straight.approach + 0.5) / 1000);
  }

  meets({ pickupAt, dropOffAt }: Timing): boolean {
    return pickupAt <= this.request.lastPickup && dropOffAt <= this.request.lastDropOff;
  }

  /** The soonest flight from that second on that keeps to the window, and to the closures of this calendar. */
  within(second: number, calendar: Calendar): Timing | undefined {
    const timing = second > this.latest ? undefined : this.soonest(second, calendar);
    return timing && this.meets(timing) ? timing : undefined;
  }

  /**
   * The soonest flight from that second on that hours, zones and closures allow. It may miss the window, but a detour
   * that would is given only if waiting for a zone to end does not help.
   */
  soonest(second: number, calendar?: Calendar): Timing | undefined {
    let from = Math.max(second, this.earliest);
    let lateDetour: Timing | undefined;
    for (let tries = 0, reroutes = 0; tries < MAX_POSTPONEMENTS; tries++) {
      this.#budget?.spend(1);
      const course = this.#courseAt(from);
      if ('kind' in course) this.obstacle = course;
      else {
        const timing = this.#timing(course, from);
        const wait = this.#waitForHours(course, timing);
        if (wait > 0) this.obstacle ??= HOURS;
        const closure = calendar?.closureDuring(timing);
        const next = Math.max(from + Math.ceil(wait / 1000), this.#idealStart(course), closure?.to ?? from);
        if (next > from) {
          from = next;
          continue;
        }
        if (this.meets(timing)) return timing;
        if (!isBent(course)) return lateDetour ?? timing;
        lateDetour ??= timing;
      }
      if (this.#budget?.isSpent) break;
      const retry = this.#retryAfter('kind' in course ? course : DETOUR, from * 1000, reroutes++);
      from = Math.max(from + 1, Math.ceil(retry / 1000));
      if (from > this.latest) break;
    }
    return lateDetour;
  }

  /** To leave sooner would mean waiting at the pickup. */
  #idealStart({ approach }: Course): number {
    return Math.floor((this.request.firstPickup - approach) / 1000);
  }

  #timing({ route, approach, carrying, home }: Course, from: number): Timing {
    const pickupAt = Math.max(this.request.firstPickup, Math.round(from * 1000 + approach));
    const readyAt = pickupAt + carrying + home + turnaroundMs(this.#pool.model);
    return { from, to: Math.max(from + 1, Math.ceil(readyAt / 1000)), pickupAt, dropOffAt: pickupAt + carrying, route };
  }

  /** The depot must be open from take-off to landing, and each place while the drone is on the ground there. */
  #waitForHours({ home }: Course, { from, pickupAt, dropOffAt }: Timing): number {
    const { pickupMinutes = 0, dropOffMinutes = 0 } = this.#pool.model;
    return Math.max(
      waitFor(this.#pool.site.hours, from * 1000, dropOffAt + home),
      waitFor(this.request.pickup.hours, pickupAt, pickupAt + pickupMinutes * 60_000),
      waitFor(this.request.dropOff.hours, dropOffAt - dropOffMinutes * 60_000, dropOffAt),
    );
  }

  /** The next moment at which the zones may allow the flight. */
  #retryAfter(obstacle: Obstacle, moment: number, reroutes: number): number {
    const held = obstacle.kind === 'zone' ? obstacle.holds : undefined;
    if (!held && reroutes < MAX_REROUTES) return this.#airspace.nextEnd(moment);
    const { depot, pickup, dropOff } = this.#straight.route;
    const path = held ? [held, held] : [depot, pickup, dropOff, depot];
    const clear = this.#airspace.clearSpan(path, moment, duration(this.#straight))?.from ?? Number.POSITIVE_INFINITY;
    return clear > moment ? clear : this.#airspace.nextEnd(moment);
  }

  /** Goes round every zone that is active at any time in the flight. A detour may last until more of them are. */
  #courseAt(second: number): Course | Obstacle {
    const airspace = this.#airspace;
    if (airspace.isEmpty) return this.#straight;
    const from = second * 1000;
    const steady = this.#steady;
    if (steady && from >= steady.from && landsBy(steady.course, from) <= steady.until) return steady.course;
    const change = airspace.nextChange(from);
    for (let until = landsBy(this.#straight, from); ; ) {
      const course = this.#courseRound(airspace.activeDuring(from, until));
      if ('kind' in course) return course;
      const end = landsBy(course, from);
      const isSteady = Math.max(until, end) <= change;
      if (isSteady) this.#steady = { course, from, until: change };
      if (isSteady || end <= until) return course;
      until = end;
    }
  }

  #courseRound(zones: ZoneSet): Course | Obstacle {
    this.#budget?.spend(COST.zoneLookup);
    this.#courses ??= new Map();
    const course = this.#courses.get(zones.key) ?? this.#route(zones);
    this.#courses.set(zones.key, course);
    return course;
  }

  #route(zones: ZoneSet): Course | Obstacle {
    const { depot, pickup, dropOff } = this.#straight.route;
    const toDropOff = this.#leg(pickup, dropOff, zones);
    if ('kind' in toDropOff) return toDropOff;
    const toPickup = this.#leg(depot, pickup, zones);
    if ('kind' in toPickup) return toPickup;
    const toDepot = this.#leg(dropOff, depot, zones);
    if ('kind' in toDepot) return toDepot;
    const inRange = toPickup.km + toDropOff.km + toDepot.km <= usableKm(this.#pool.model);
    return inRange ? this.#courseOf(toPickup, toDropOff, toDepot) : DETOUR;
  }

  #leg(from: Point, to: Point, zones: ZoneSet): Leg | Obstacle {
    const way = this.#airspace.route(from, to, zones);
    if (way.kind === 'clear') {
      this.#budget?.spend(way.waypoints.length === 0 ? COST.leg : COST.bentLeg);
      return { km: way.km, waypoints: way.waypoints };
    }
    this.#budget?.spend(way.at === 'between' ? COST.noWay : COST.leg);
    return { kind: 'zone', name: way.zone, ...(way.at !== 'between' && { holds: { from, to }[way.at] }) };
  }

  #courseOf(toPickup: Leg, toDropOff: Leg, toDepot: Leg): Course {
    const { site, model } = this.#pool;
    const { pickup, dropOff } = this.request;
    const { speedKmh } = model;
    return {
      route: { depot: site.point, pickup: pickup.point, dropOff: dropOff.point, toPickup, toDropOff, toDepot },
      approach: flightTime(toPickup.km, speedKmh),
      carrying: carryingTime(toDropOff.km, model),
      home: flightTime(toDepot.km, speedKmh),
    };
  }
}
