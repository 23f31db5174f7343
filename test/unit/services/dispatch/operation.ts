// The drone service with punctual drones, and a record of all that its owners and its operator have been told.
import assert from 'node:assert/strict';
import type { Fleet } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { droneService } from '../../../../internal/drones/services/drone/service.ts';
import { Rejection } from '../../../../internal/runtime/index.ts';
import { type ServiceTest, testService } from '../../../../internal/testing/index.ts';
import { droneSubject, type Orders, type Report } from '../../../../streams/delivery/drone-link.ts';
import { DroneAssigned, DroneRefused, PickupCleared, type Plan } from '../../../../streams/delivery/index.ts';
import { DAY, HOUR } from '../samples.ts';
import { checkMission, ROUNDING, timesOf } from './rules.ts';

export const { calls } = droneService({ droneSilence: DAY });
export const SABOTAGE = 'the handler fails at its end';

interface Flight {
  deliveryId: string;
  missionId: string;
  /** Its drone has been grounded, which calls it back. */
  isRecalled?: boolean;
  /** The reports that it has yet to make. */
  steps: [NonNullable<Report['event']>, number][];
}

export class Operation {
  service!: ServiceTest;
  /** The file that the service is started with, and the fleet that it should be running. */
  file: Fleet;
  fleet: Fleet;
  /** The latest plan of each delivery that has not ended. */
  readonly plans = new Map<string, Plan>();
  readonly flights = new Map<string, Flight>();
  readonly grounded = new Set<string>();
  closures: { id: string; droneId?: string | undefined; depotId?: string | undefined; from: string; until: string }[] =
    [];
  readonly seen = new Set<string>();
  isSabotaged = false;
  readonly #firstETAs = new Map<string, number>();
  #eventsRead = 0;

  constructor(fleet: Fleet) {
    this.file = fleet;
    this.fleet = fleet;
  }

  readonly source = () => {
    const service = droneService({ fleet: this.file, droneSilence: DAY });
    const sabotaged = (handler) => ({
      ...handler,
      handle: (...input) => {
        const result = handler.handle(...input);
        if (this.isSabotaged) throw new Rejection(SABOTAGE);
        return result;
      },
    });
    return { ...service, handlers: service.handlers.map((one) => (one.kind === 'timer' ? one : sabotaged(one))) };
  };

  async start() {
    this.service = await testService(this.source);
    return this;
  }

  get now() {
    return this.service.simulation.now;
  }

  get slots() {
    return this.service.db.all<{ id: number; droneId: string; deliveryId: string; from: number; to: number }>(
      `SELECT id, drone_id AS droneId, delivery_id AS deliveryId, from_second * 1000 AS "from", to_second * 1000 AS "to"
       FROM slots ORDER BY drone_id, from_second`,
    );
  }

  /** Timers rest for a few seconds after a start. */
  async restart() {
    await this.service.simulation.restart(this.source);
    await this.service.whenTimePasses(6000);
  }

  /** Lets time pass, with the drones flying their missions as ordered. */
  async pass(milliseconds: number) {
    const end = this.now + milliseconds;
    for (;;) {
      const due = this.slots.filter(({ droneId, deliveryId }) => deliveryId !== '' && !this.flights.has(droneId));
      for (const { droneId, from, to } of due) if (from <= this.now) await this.#takeOff(droneId, from, to);
      for (const [droneId, flight] of this.flights) await this.#fly(droneId, flight);
      this.#read();
      if (this.now >= end) return;
      const steps = [...this.flights.values()].map(({ steps }) => steps[0][1]);
      const starts = this.slots.flatMap(({ from, to }) => [from, to]);
      const next = Math.min(end, ...[...steps, ...starts].filter((time) => time > this.now));
      await this.service.whenTimePasses(next - this.now);
    }
  }

  /** `newcomer` is the delivery that has just been booked or changed, for which others may only have made room. */
  async check(newcomer = '') {
    this.#read(newcomer);
    await this.pass(0);
    const { slots } = this;
    const inTheAir = new Set(slots.filter(({ from }) => from <= this.now).map(({ id }) => id));
    for (const [i, { id, droneId, from, to }] of slots.entries()) {
      assert.ok(slots[i - 1]?.droneId !== droneId || slots[i - 1].to <= from, 'overlap');
      if (inTheAir.has(id)) continue;
      assert.ok(!this.grounded.has(droneId), 'a grounded drone has a booking');
      const { depot } = this.fleet.drones.find((drone) => drone.id === droneId) ?? assert.fail('a removed drone');
      for (const closure of this.closures.filter((one) => one.droneId === droneId || one.depotId === depot)) {
        assert.ok(to <= Date.parse(closure.from) || from >= Date.parse(closure.until), 'in a closure');
      }
    }
    const waiting = this.service.db.all<{ id: string }>('SELECT delivery_id AS id FROM waiting').map(({ id }) => id);
    for (const { deliveryId, droneId } of this.plans.values()) {
      const isHeld = slots.some((slot) => slot.deliveryId === deliveryId && slot.droneId === droneId);
      assert.ok(isHeld || waiting.includes(deliveryId), `${deliveryId} has lost its slot`);
    }
    if (waiting.length > 0) this.seen.add('waiting');
    for (const { id: droneId } of this.fleet.drones) {
      const { reservations } = await this.service.call(calls.find, { droneId, after: 0, limit: 1000 });
      const stored = slots.filter((slot) => slot.droneId === droneId && slot.deliveryId !== '');
      assert.deepEqual(
        reservations.map(({ deliveryId, from }) => [deliveryId, Date.parse(from)]),
        stored.map(({ deliveryId, from }) => [deliveryId, from]),
        'memory differs from the store',
      );
    }
  }

  #read(newcomer = '') {
    const { events, deadLetters } = this.service.simulation;
    for (const { reason } of deadLetters) assert.match(reason, new RegExp(SABOTAGE));
    const missions = [...this.flights.values()].map(({ missionId, isRecalled }) => !isRecalled && missionId);
    for (const { type, data } of events.slice(this.#eventsRead) as { type: string; data: any }[]) {
      if (type !== DroneAssigned.type && type !== DroneRefused.type) continue;
      const { deliveryId, pickupTime, pickupETA, deliveryETA, deadline, assignment, failure } = data;
      const before = this.plans.get(deliveryId);
      const isOther = deliveryId !== newcomer;
      const isFlying = missions.includes(`${deliveryId}/${before?.assignment}`);
      assert.ok(!isOther || !isFlying, 'a flight under way was touched');
      if (failure) {
        assert.ok(!newcomer || !before, 'an accepted booking was dropped');
        this.seen.add(failure.code);
        this.plans.delete(deliveryId);
        continue;
      }
      assert.ok(pickupETA >= (pickupTime ?? '') && deliveryETA <= (deadline ?? '~'), 'broken window');
      if (!isOther) this.#firstETAs.set(deliveryId, Date.parse(deliveryETA));
      else assert.ok(before && assignment > before.assignment, 'a new plan under an old number');
      if (isOther && newcomer) {
        assert.ok(deadline || Date.parse(deliveryETA) <= this.#firstETAs.get(deliveryId)! + HOUR, 'slid too far');
        this.seen.add(before?.droneId === data.droneId ? 'slid' : 'changed drone');
      }
      this.plans.set(deliveryId, data);
    }
    this.#eventsRead = events.length;
  }

  #report(droneId: string, report: Report) {
    return this.service.simulation.request<Orders>(droneSubject(droneId, 'report'), report);
  }

  async #takeOff(droneId: string, slotStart: number, slotEnd: number) {
    const { mission, action } = await this.#report(droneId, {});
    if (!mission || action !== 'prepare') return;
    const { deliveryId, id: missionId } = mission;
    const times = timesOf(mission, slotStart);
    const { readyAt } = checkMission(this.fleet, droneId, mission, slotStart);
    this.#read();
    const plan = this.plans.get(deliveryId)!;
    assert.ok(readyAt <= slotEnd + 2 * ROUNDING, `the slot is ${readyAt - slotEnd} ms too short`);
    assert.ok(Math.abs(times.droppedOff - Date.parse(plan.deliveryETA)) <= 2 * ROUNDING, 'an untrue ETA');
    if (Object.values(mission.waypoints).some((leg) => leg.length > 2)) this.seen.add('detour');
    await this.#report(droneId, { missionId, event: 'ready' });
    this.flights.set(droneId, { deliveryId, missionId, steps: Object.entries(times) as Flight['steps'] });
  }

  async #fly(droneId: string, { deliveryId, missionId, steps }: Flight) {
    while (steps.length > 0 && steps[0][1] <= this.now) {
      const [event] = steps.shift()!;
      const { action: ordered } = await this.#report(droneId, {});
      await this.#report(droneId, { missionId, event });
      const assignment = Number(missionId.split('/')[1]);
      if (event === 'arrived') await this.service.when(PickupCleared, { deliveryId, assignment });
      if (event === 'droppedOff' && ordered === 'flyToDropOff') {
        this.plans.delete(deliveryId);
        this.seen.add('delivered');
      }
    }
    if (steps.length === 0) this.flights.delete(droneId);
  }
}
