import type { Point } from '../../../../../../streams/delivery/place.ts';
import type { Fleet } from '../fleet.ts';
import { type Cartesian, kilometres, toCartesian, toPoint } from '../geodesy.ts';
import type { Span } from '../timetable.ts';
import { activityOf } from './activity.ts';
import type { Figure } from './areas.ts';
import type { Graph, Site } from './graph.ts';
import { graphOf } from './prepared.ts';
import { longestRangeOf, type ZoneInReach, zonesInReach } from './reach.ts';
import { shortestPath } from './search.ts';
import { alongDegrees, between } from './sphere.ts';
import { Timeline, type ZoneSet } from './timeline.ts';

export type { ZoneSet };

export type Route =
  /** `waypoints` are the corners between the two ends. */
  | { kind: 'clear'; km: number; waypoints: Point[] }
  /** `at` says whether the zone holds an end, or lies across a way that has no detour. */
  | { kind: 'blocked'; zone: string; at: 'from' | 'to' | 'between' };

/** A point that was lately asked about, with the last route found from it to each other one. */
interface End {
  site: Site;
  routes: Map<End, { zones: ZoneSet; route: Route }>;
}

const CACHED_ENDS = 1000;

const byFleet = new WeakMap<Fleet, Airspace>();

/** A fleet's no-fly zones, prepared for finding paths. Every answer depends only on the fleet and the question. */
export class Airspace {
  /** No drone can get to any zone. */
  readonly isEmpty: boolean;
  readonly #names: string[];
  readonly #timeline: Timeline;
  readonly #graph: Graph;
  /** By latitude, which is cheaper to look up than a text. */
  readonly #ends = new Map<number, End>();
  #endCount = 0;

  /** Does all the slow work, so that no later question waits for it. Throws a `Rejection` past the limits. */
  static of(fleet: Fleet): Airspace {
    const airspace =
      byFleet.get(fleet) ?? new Airspace(zonesInReach(fleet), longestRangeOf(fleet), fleet.timeZone ?? 'UTC');
    byFleet.set(fleet, airspace);
    return airspace;
  }

  private constructor(zones: ZoneInReach[], longestKm: number, timeZone: string) {
    this.isEmpty = zones.length === 0;
    this.#names = zones.map(({ zone }) => zone.properties.name);
    const activities = zones.map(({ zone, figures }) =>
      activityOf(zone.properties, toPoint((figures[0] as Figure).ball.centre), timeZone),
    );
    this.#timeline = new Timeline(activities);
    this.#graph = graphOf(zones, longestKm);
  }

  /** The zones that are active at any moment of the span, or at its start if it is empty. */
  activeDuring(from: number, until: number): ZoneSet {
    return this.#timeline.activeDuring(from, until);
  }

  /** The next moment at which a zone begins or ends, or Infinity. */
  nextChange(after: number): number {
    return this.#timeline.nextChange(after);
  }

  /** The next moment at which a zone ends, or Infinity. */
  nextEnd(after: number): number {
    return this.#timeline.nextEnd(after);
  }

  /** A near-shortest path that keeps a margin from the zones. */
  route(from: Point, to: Point, zones: ZoneSet): Route {
    const origin = this.#endAt(from);
    const destination = this.#endAt(to);
    const known = origin.routes.get(destination);
    const route = known?.zones === zones ? known.route : this.#route(origin.site, destination.site, zones);
    origin.routes.set(destination, { zones, route });
    return route;
  }

  /** The name of a zone that the path enters. */
  zoneOn(path: Point[], { active }: ZoneSet): string | undefined {
    return this.#names[this.#zonesOn(path, active)[0] ?? -1];
  }

  /** The first span from the moment on that has the length, and in which no zone on the path is active. */
  clearSpan(path: Point[], moment: number, length: number): Span | undefined {
    return this.#timeline.gapBetween(this.#zonesOn(path, this.#graph.everyZone), moment, length);
  }

  #endAt({ latitude, longitude }: Point): End {
    const known = this.#ends.get(latitude);
    if (known?.site.point.longitude === longitude) return known;
    if (this.#endCount++ % CACHED_ENDS === 0) this.#ends.clear();
    const point = { latitude, longitude };
    const end = { site: this.#graph.siteOf(toCartesian(point), point), routes: new Map() };
    this.#ends.set(latitude, end);
    return end;
  }

  #route(origin: Site, destination: Site, { active }: ZoneSet): Route {
    const blocked = (zone: number, at: 'from' | 'to' | 'between'): Route => ({
      kind: 'blocked',
      zone: this.#names[zone] as string,
      at,
    });
    for (const zone of origin.zones) if (active[zone]) return blocked(zone, 'from');
    for (const zone of destination.zones) if (active[zone]) return blocked(zone, 'to');
    const [inTheWay] = this.#graph.walls.zonesCrossed(origin.at, destination.at, active);
    const corners = inTheWay === undefined ? [] : shortestPath(this.#graph, origin, destination, active);
    if (!corners) return blocked(inTheWay as number, 'between');

    const waypoints: Point[] = [];
    let km = 0;
    let last: Pick<Site, 'at' | 'point'> = origin;
    for (const next of [...corners, destination]) {
      km += kilometres(last.at, next.at);
      waypoints.push(...this.#supports(last.point, next.point, active), next.point);
      last = next;
    }
    waypoints.pop();
    return { kind: 'clear', km, waypoints };
  }

  /** Points along a long geodesic, if a drone that flew it straight in degrees would otherwise come too near a zone. */
  #supports(from: Point, to: Point, active: readonly boolean[]): Point[] {
    const bent = alongDegrees(from, to);
    if (bent.length === 0 || this.#crossedBy([from, ...bent, to], active).length === 0) return [];
    return bent.map((_, i) => toPoint(between(toCartesian(from), toCartesian(to), (i + 1) / (bent.length + 1))));
  }

  #zonesOn(path: Point[], active: readonly boolean[]): number[] {
    const [first, last] = [path[0], path.at(-1)];
    if (this.isEmpty || !first || !last) return [];
    const atEnds = [...this.#endAt(first).site.zones, ...this.#endAt(last).site.zones].filter((zone) => active[zone]);
    const inDegrees = path.flatMap((to, i) => [...alongDegrees(path[i - 1] ?? to, to), to]);
    const readings = inDegrees.length > path.length ? [path, inDegrees] : [path];
    return [...atEnds, ...readings.flatMap((points) => this.#crossedBy(points, active))];
  }

  #crossedBy(points: Point[], active: readonly boolean[]): number[] {
    const path = points.map(toCartesian);
    return path.slice(1).flatMap((to, i) => this.#graph.walls.zonesCrossed(path[i] as Cartesian, to, active));
  }
}
