import type { Reader } from '../../../../runtime/index.ts';
import { dronesOnMissions, loadDrone, updateDrone } from '../flight-records.ts';
import { type Booked, jobIn } from '../records.ts';
import { DroneTimer } from '../scheduling/effects.ts';
import type { Drone } from '../scheduling/roster.ts';
import { setPassedOver } from '../scheduling/slots.ts';
import type { FlightContext, Parts } from './parts.ts';

/** A drone's next bookings move when it is passed over. Later ones move when they fall due, if it has not reported. */
const SOON_MS = 3_600_000;
const MAX_MOVED_AT_ONCE = 10;
/** For this long, a delivery does not go back to a drone that was in contact and did not take it up. */
const MISSED_MS = 10 * 60_000;
/** If this many drones were slow to get ready, the next would be too, so the delivery stays with the last. */
const MAX_SLOW_DRONES = 3;

const MISSED_BY = `SELECT drones.id FROM drones, json_each(state, '$.missed') AS miss
                   WHERE miss.value ->> 'deliveryId' = ? AND miss.value ->> 'at' > ?`;

/** Moves bookings from drones that do not take up their missions to drones that are more likely to. */
export class PassOvers {
  readonly #parts: Parts;
  #linked: Set<string> | undefined;
  #firstLinkedAt = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * When the fleet's first drone reported, or 0 if that was before this start. Undefined if none ever has: until then no
   * drone is better than another.
   */
  firstLinkedAt(db: Reader): number | undefined {
    return this.#linkedIn(db).size > 0 ? this.#firstLinkedAt : undefined;
  }

  noteReport(context: FlightContext, drone: Drone, isReady: boolean): void {
    const { db, now } = context;
    const { linked, passedOver } = loadDrone(db, drone.id);
    if (!linked) {
      if (this.firstLinkedAt(db) === undefined) {
        this.#firstLinkedAt = now;
        // Until now the missions were checked rarely, so their timers may be far off.
        for (const id of dronesOnMissions(db)) context.setTimer(DroneTimer, id, now);
      }
      updateDrone(db, drone.id, { linked: true });
      this.#linkedIn(db).add(drone.id);
      context.onRollback(() => this.#linked?.delete(drone.id));
    }
    if (passedOver && isReady) {
      updateDrone(db, drone.id, { passedOver: undefined });
      setPassedOver(context, drone, false);
    }
  }

  /** Passes the drone over, and moves the mission that it has been offered. False if no other drone can take that. */
  replace(context: FlightContext, drone: Drone, job: Booked, why: 'silent' | 'slow' | 'notReady'): boolean {
    const { db, now } = context;
    const { deliveryId } = job.plan;
    const missedBy = new Set(db.all<{ id: string }>(MISSED_BY, deliveryId, now - MISSED_MS).map(({ id }) => id));
    if (why !== 'silent' && !missedBy.has(drone.id)) {
      const missed = loadDrone(db, drone.id).missed?.filter(({ at }) => at > now - MISSED_MS) ?? [];
      updateDrone(db, drone.id, { missed: [...missed, { deliveryId, at: now }] });
      missedBy.add(drone.id);
    }
    const stays = why === 'slow' && missedBy.size >= MAX_SLOW_DRONES;
    const isMoved = !stays && this.#move(context, drone, job, missedBy);
    this.passOver(context, drone);
    return isMoved;
  }

  passOver(context: FlightContext, drone: Drone): void {
    const { db, now } = context;
    const { passedOver, flight } = loadDrone(db, drone.id);
    if (passedOver) return;
    updateDrone(db, drone.id, { passedOver: true });
    setPassedOver(context, drone, true);
    const next = drone.calendar.slots.slice(0, MAX_MOVED_AT_ONCE);
    for (const slot of next.filter(({ id, from }) => id !== flight?.slot.id && from * 1000 < now + SOON_MS)) {
      const job = jobIn(db, slot);
      if (job) this.#move(context, drone, job, new Set());
    }
  }

  /** Tries first the idle drones that have just been heard, then those that have ever reported, and then the rest. */
  #move(context: FlightContext, from: Drone, job: Booked, missedBy: Set<string>): boolean {
    const { db, now } = context;
    const { link, assignments, droneSilence } = this.#parts;
    const linked = this.#linkedIn(db);
    const isAble = ({ id, standing }: Drone) => id !== from.id && !missedBy.has(id) && !standing.passedOver;
    const isOn = (id: string) => now - (link.lastHeard(id) ?? 0) < droneSilence && !loadDrone(db, id).flight;
    const choices = [isOn, (id: string) => linked.has(id), (id: string) => !linked.has(id)];
    return choices.some((fits) => assignments.tryMove(context, job, (drone) => isAble(drone) && fits(drone.id)));
  }

  #linkedIn(db: Reader): Set<string> {
    const sql = "SELECT id FROM drones WHERE state ->> 'linked'";
    this.#linked ??= new Set(db.all<{ id: string }>(sql).map(({ id }) => id));
    return this.#linked;
  }
}
