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

const LINKED = "SELECT id FROM drones WHERE state ->> 'linked'";
const MISSED_BY = `SELECT drones.id FROM drones, json_each(state, '$.missed') AS miss
                   WHERE miss.value ->> 'deliveryId' = ? AND miss.value ->> 'at' > ?`;

/** Moves bookings from drones that do not take up their missions to drones that are more likely to. */
export class PassOvers {
  readonly #parts: Parts;
  #firstLinkedAt = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /**
   * When the fleet's first drone reported, or 0 if that was before this start. Undefined if none ever has: until then no
   * drone is better than another.
   */
  firstLinkedAt(db: Reader): number | undefined {
    return db.get(`${LINKED} LIMIT 1`) ? this.#firstLinkedAt : undefined;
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
    const isMoved =
      !stays && this.#parts.assignments.tryMove(context, job, this.#choices(context, missedBy), { isDue: true });
    this.passOver(context, drone);
    return isMoved;
  }

  passOver(context: FlightContext, drone: Drone): void {
    const { db, now } = context;
    const { passedOver, flight } = loadDrone(db, drone.id);
    if (passedOver) return;
    updateDrone(db, drone.id, { passedOver: true });
    setPassedOver(context, drone, true);
    const choices = this.#choices(context);
    const next = drone.calendar.slots.slice(0, MAX_MOVED_AT_ONCE);
    for (const slot of next.filter(({ id, from }) => id !== flight?.slot.id && from * 1000 < now + SOON_MS)) {
      const job = jobIn(db, slot);
      if (job) this.#parts.assignments.tryMove(context, job, choices, { isDue: false });
    }
  }

  /** First the idle drones that have just been heard, then those that have ever reported, and then the rest. */
  #choices({ db, now }: FlightContext, missedBy = new Set<string>()): ((drone: Drone) => boolean)[] {
    const { link, droneSilence } = this.#parts;
    const linked = new Set(db.all<{ id: string }>(LINKED).map(({ id }) => id));
    const isOn = (id: string) => now - (link.lastHeard(id) ?? 0) < droneSilence && !loadDrone(db, id).flight;
    const classes = [isOn, (id: string) => linked.has(id), (id: string) => !linked.has(id)];
    return classes.map((fits) => (drone) => !missedBy.has(drone.id) && fits(drone.id));
  }
}
