import { SIZES } from '../../../../../streams/delivery/booking.ts';
import type { Place, Point } from '../../../../../streams/delivery/place.ts';
import { Rejection } from '../../../../runtime/index.ts';
import { Airspace } from '../fleet/airspace/airspace.ts';
import { type Depot, type Fleet, type Model, type NamedPlace, nameKey } from '../fleet/fleet.ts';
import { type Cartesian, kilometres, toCartesian } from '../fleet/geodesy.ts';
import { openingHours, type Timetable } from '../fleet/timetable.ts';
import { usableKm } from '../legs.ts';
import type { Former } from '../records.ts';
import { Calendar, type SlotSource } from './calendar.ts';
import { GapIndex } from './gap-index.ts';

/** A depot, a pickup or a drop-off. */
export interface Site {
  readonly point: Point;
  readonly location: Cartesian;
  /** Undefined if it is always open. */
  readonly hours: Timetable | undefined;
}

/** In the order in which they are tried. A drone that is passed over gets a booking only if no regular one can. */
export const TIERS = ['regular', 'passedOver'] as const;
export type Tier = (typeof TIERS)[number];

interface Standing {
  readonly grounded: boolean;
  readonly passedOver: boolean;
}

export class Drone {
  readonly id: string;
  readonly model: Model;
  readonly depot: Depot;
  readonly pool: Pool;
  readonly calendar: Calendar;
  /** It has left the fleet, and only finishes its flight. */
  readonly removed: boolean;
  readonly #open: Record<Tier, number>;
  #standing: Standing = { grounded: true, passedOver: false };

  /** Joins the pool, and keeps its own part of the count of open calendars. It starts grounded. */
  constructor(
    entry: Pick<Drone, 'id' | 'depot' | 'pool' | 'removed'>,
    slots: SlotSource | undefined,
    open: Record<Tier, number>,
  ) {
    this.id = entry.id;
    this.model = entry.pool.model;
    this.depot = entry.depot;
    this.pool = entry.pool;
    this.removed = entry.removed;
    this.calendar = new Calendar(this.pool.drones.push(this) - 1, slots);
    this.#open = open;
  }

  /** Undefined if it can take no booking. */
  get tier(): Tier | undefined {
    const { grounded, passedOver } = this.#standing;
    return this.removed || grounded ? undefined : passedOver ? 'passedOver' : 'regular';
  }

  get standing(): Standing {
    return this.#standing;
  }

  set standing(standing: Standing) {
    if (this.tier) this.#open[this.tier]--;
    this.#standing = standing;
    if (this.tier) this.#open[this.tier]++;
    this.pool.offerGapsOf(this);
  }
}

/** The drones of one model at one depot, which are interchangeable. */
export class Pool {
  readonly model: Model;
  readonly site: Site;
  readonly drones: Drone[] = [];
  #gaps: Record<Tier, GapIndex> | undefined;

  constructor(model: Model, site: Site) {
    this.model = model;
    this.site = site;
  }

  /** Built at its first use. */
  get gaps(): Record<Tier, GapIndex> {
    if (this.#gaps) return this.#gaps;
    this.#gaps = { regular: new GapIndex(), passedOver: new GapIndex() };
    for (const drone of this.drones) this.offerGapsOf(drone);
    return this.#gaps;
  }

  /** Keeps the drone's gaps in the index of its tier, once there is one. */
  offerGapsOf({ calendar, tier }: Drone): void {
    calendar.index = tier && this.#gaps?.[tier];
  }
}

export interface ModelGroup {
  readonly model: Model;
  /** The range less the reserve. */
  readonly rangeKm: number;
  /** How many smaller load limits the fleet has. */
  readonly loadClass: number;
  /** From south to north. */
  readonly pools: Pool[];
}

export const turnaroundMs = ({ turnaroundMinutes }: Model): number => turnaroundMinutes * 60_000;

/** The group's pools that could reach the site and come back, nearest first. */
export function poolsNear({ pools, rangeKm }: ModelGroup, { location }: Site): Pool[] {
  return pools
    .map((pool) => ({ pool, km: kilometres(pool.site.location, location) }))
    .filter(({ km }) => 2 * km <= rangeKm)
    .sort((a, b) => a.km - b.km)
    .map(({ pool }) => pool);
}

const byLoad = (a: Model, b: Model) =>
  a.maxWeightKg - b.maxWeightKg || SIZES.indexOf(a.maxSize) - SIZES.indexOf(b.maxSize);

const NOTHING_FORMER: Former = { places: [], drones: [] };

/** A fleet, arranged in memory for planning. */
export class Roster {
  fleet: Fleet;
  former: Former;
  airspace: Airspace;
  drones = new Map<string, Drone>();
  /** Those that were removed from the fleet with a flight to finish. */
  leaving = new Map<string, Drone>();
  /** The models that have drones, smallest first. */
  modelGroups: ModelGroup[] = [];
  places: Map<string, Site>;
  formerPlaces: Map<string, Site>;
  /** How many calendars are open in each tier. */
  open: Record<Tier, number> = { regular: 0, passedOver: 0 };

  constructor(
    fleet: Fleet = { depots: [], models: [], drones: [] },
    former = NOTHING_FORMER,
    slotsOf: (droneId: string) => SlotSource | undefined = () => undefined,
  ) {
    this.fleet = fleet;
    this.former = former;
    this.airspace = Airspace.of(fleet);
    const sitesOf = (places: NamedPlace[]) => new Map(places.map((one) => [nameKey(one.name), siteOf(one, fleet)]));
    this.places = sitesOf(fleet.places ?? []);
    this.formerPlaces = sitesOf(former.places);

    const add = (id: string, depot: Depot, pool: Pool, removed: boolean) =>
      (removed ? this.leaving : this.drones).set(id, new Drone({ id, depot, pool, removed }, slotsOf(id), this.open));
    const depots = new Map(fleet.depots.map((depot) => [nameKey(depot.id), { depot, site: siteOf(depot, fleet) }]));
    const models = new Map(fleet.models.map((model) => [nameKey(model.id), { model, pools: new Map<Site, Pool>() }]));
    for (const entry of fleet.drones) {
      const [base, group] = [depots.get(nameKey(entry.depot)), models.get(nameKey(entry.model))];
      if (!base || !group) throw new Error(`drone ${entry.id} has no depot or no model`);
      const pool = group.pools.get(base.site) ?? new Pool(group.model, base.site);
      group.pools.set(base.site, pool);
      add(entry.id, base.depot, pool, false);
    }
    for (const { id, model, depot } of former.drones) add(id, depot, new Pool(model, siteOf(depot, fleet)), true);

    const withDrones = [...models.values()].filter(({ pools }) => pools.size > 0);
    withDrones.sort((a, b) => byLoad(a.model, b.model) || a.model.rangeKm - b.model.rangeKm);
    for (const { model, pools } of withDrones) {
      const smaller = this.modelGroups.at(-1);
      this.modelGroups.push({
        model,
        rangeKm: usableKm(model),
        loadClass: smaller ? smaller.loadClass + Math.sign(byLoad(model, smaller.model)) : 0,
        pools: [...pools.values()].sort((a, b) => a.site.point.latitude - b.site.point.latitude),
      });
    }
  }

  /** Takes on the other's contents, so that all who hold this object see them. Returns the contents that it had. */
  become(other: Roster): Roster {
    const before = Object.assign(new Roster(), this);
    Object.assign(this, other);
    return before;
  }

  /** Those in the fleet, and those removed from it that have yet to finish a flight. */
  get inUse(): Drone[] {
    return [...this.drones.values(), ...[...this.leaving.values()].filter(isBusy)];
  }

  find(id: string): Drone | undefined {
    const leaving = this.leaving.get(id);
    return leaving && isBusy(leaving) ? leaving : this.drones.get(id);
  }

  drone(id: string): Drone {
    const drone = this.find(id);
    if (drone) return drone;
    throw new Rejection(`there is no drone ${JSON.stringify(id)} in the fleet`, { code: 'not_found' });
  }

  /** A booking that has been accepted may also name a place that has since been renamed or removed. */
  locate(place: Place, accepted: boolean): Site | undefined {
    if (typeof place !== 'string') return { point: place, location: toCartesian(place), hours: undefined };
    const key = nameKey(place);
    return this.places.get(key) ?? (accepted ? this.formerPlaces.get(key) : undefined);
  }
}

const isBusy = ({ calendar }: Drone) => calendar.slots.length > 0;

function siteOf({ latitude, longitude, altitude, hours }: Omit<NamedPlace, 'name'>, { timeZone }: Fleet): Site {
  const point = altitude === undefined ? { latitude, longitude } : { latitude, longitude, altitude };
  return { point, location: toCartesian(point), hours: openingHours(hours, timeZone) };
}
