import { SIZES } from '../../../../../streams/delivery/booking.ts';
import type { Place, Point } from '../../../../../streams/delivery/place.ts';
import { Rejection } from '../../../../runtime/index.ts';
import { Airspace } from '../fleet/airspace/airspace.ts';
import { type Depot, type Fleet, type Model, nameKey } from '../fleet/fleet.ts';
import { type Cartesian, toCartesian } from '../fleet/geodesy.ts';
import { Calendar } from './calendar.ts';
import { GapIndex } from './gap-index.ts';

export interface Drone {
  readonly id: string;
  readonly model: Model;
  readonly depot: Depot;
  readonly calendar: Calendar;
}

/** The drones of one model at one depot, which are interchangeable. */
export interface Pool {
  readonly depot: Depot;
  readonly location: Cartesian;
  readonly drones: Drone[];
  readonly gaps: GapIndex;
}

export interface ModelGroup {
  readonly model: Model;
  /** From south to north. */
  readonly pools: Pool[];
}

const smallestFirst = (a: Model, b: Model) =>
  a.maxWeightKg - b.maxWeightKg || SIZES.indexOf(a.maxSize) - SIZES.indexOf(b.maxSize) || a.rangeKm - b.rangeKm;

/** A fleet file, arranged in memory for the scheduler. Its calendars start empty and closed. */
export class Roster {
  airspace = Airspace.of({ depots: [], models: [], drones: [] });
  readonly drones = new Map<string, Drone>();
  /** The models that have drones, smallest first. */
  modelGroups: ModelGroup[] = [];
  #places = new Map<string, Point>();

  load(fleet: Fleet): this {
    this.drones.clear();
    const depots = new Map(fleet.depots.map((depot) => [nameKey(depot.id), depot]));
    const models = new Map(fleet.models.map((model) => [nameKey(model.id), { model, pools: new Map<Depot, Pool>() }]));
    for (const entry of fleet.drones) {
      const [depot, group] = [depots.get(nameKey(entry.depot)), models.get(nameKey(entry.model))];
      if (!depot || !group) throw new Error(`drone ${entry.id} has no depot or no model`);
      const pool = group.pools.get(depot) ?? { depot, location: toCartesian(depot), drones: [], gaps: new GapIndex() };
      const drone = {
        id: entry.id,
        model: group.model,
        depot,
        calendar: new Calendar(pool.gaps, pool.drones.length),
      };
      group.pools.set(depot, pool);
      pool.drones.push(drone);
      this.drones.set(drone.id, drone);
    }
    this.modelGroups = [...models.values()]
      .filter(({ pools }) => pools.size > 0)
      .map(({ model, pools }) => ({
        model,
        pools: [...pools.values()].sort((a, b) => a.depot.latitude - b.depot.latitude),
      }))
      .sort((a, b) => smallestFirst(a.model, b.model));
    this.#places = new Map(fleet.places?.map(({ name, ...point }) => [nameKey(name), point]));
    return this;
  }

  drone(id: string): Drone {
    const drone = this.drones.get(id);
    if (!drone) throw new Rejection(`there is no drone ${JSON.stringify(id)} in the fleet`, { code: 'not_found' });
    return drone;
  }

  locate(place: Place): Point | undefined {
    return typeof place === 'string' ? this.#places.get(nameKey(place)) : place;
  }
}
