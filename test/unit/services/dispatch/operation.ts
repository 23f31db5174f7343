// The drone service with its drones, and a record of all that its owners and its operator have been told.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import type { Fleet } from '../../../../internal/drones/services/drone/fleet/fleet.ts';
import { loadDrone } from '../../../../internal/drones/services/drone/flight-records.ts';
import { readCalendars } from '../../../../internal/drones/services/drone/scheduling/snapshots.ts';
import { droneService } from '../../../../internal/drones/services/drone/service.ts';
import { Rejection } from '../../../../internal/runtime/index.ts';
import { type ServiceTest, testService } from '../../../../internal/testing/index.ts';
import { droneSubject, type Orders, type Report } from '../../../../streams/delivery/drone-link.ts';
import {
  DroneAssigned,
  DroneAwaited,
  DroneRefused,
  PickupCleared,
  type Plan,
} from '../../../../streams/delivery/index.ts';
import { DAY, HOUR, MINUTE } from '../samples.ts';
import { Aircraft } from './aircraft.ts';
import { checkLeg, checkMission, kmAlong, ROUNDING, timesOf } from './rules.ts';

export const { calls } = droneService({ droneSilence: DAY });
export const SABOTAGE = 'the handler fails at its end';

/** A booking that is further off than this has not been offered to its drone. */
const NOT_DUE = 20 * MINUTE;

export class Operation {
  service!: ServiceTest;
  /** The file that the service is started with, and the fleet that it should be running. */
  file: Fleet;
  fleet: Fleet;
  /** The latest plan of each delivery that has not ended. */
  readonly plans = new Map<string, Plan>();
  readonly flights = new Map<string, Aircraft>();
  readonly grounded = new Set<string>();
  closures: { id: string; droneId?: string | undefined; depotId?: string | undefined; from: string; until: string }[] =
    [];
  readonly seen = new Set<string>();
  isSabotaged = false;
  /** Whether `check` reads every calendar, which loads it. */
  readsCalendars = true;
  /** The share of their planned speed that drones make. */
  pace = 1;
  /** Drones have been late or not ready, or the service has been down, so flights may be behind their slots. */
  isBehind = false;
  readonly waiting = new Set<string>();
  readonly #firstETAs = new Map<string, number>();
  readonly #diverted = new Set<string>();
  readonly #snapshotRound: number | undefined;
  #eventsRead = 0;

  constructor(fleet: Fleet, snapshotRound?: number) {
    this.#snapshotRound = snapshotRound;
    this.file = fleet;
    this.fleet = fleet;
  }

  readonly source = () => {
    const service = droneService({ fleet: this.file, droneSilence: DAY, snapshotRound: this.#snapshotRound });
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
    await this.service.whenTimePasses(8000);
    const before = this.fleet;
    await this.readFleet();
    if (!isDeepStrictEqual(before, this.fleet)) this.divert([...this.flights.keys()]);
  }

  async readFleet() {
    const { fleet } = (await this.service.call(calls.fleet, {}))!;
    this.fleet = fleet;
    const stays = (id: string) =>
      fleet.drones.some((one) => one.id === id) || this.slots.some((one) => one.droneId === id);
    for (const droneId of this.grounded) if (!stays(droneId)) this.grounded.delete(droneId);
  }

  /** A new fleet may have changed the flights of these drones, which can make them late. */
  divert(droneIds: string[]) {
    for (const droneId of droneIds) {
      this.#diverted.add(droneId);
      Object.assign(this.flights.get(droneId) ?? {}, { isDisturbed: true });
    }
  }

  #mayBeLate(droneId: string) {
    return this.isBehind || this.#diverted.has(droneId);
  }

  /** Does what may cost no booking its window, unless that is due, was already waiting, or is behind a late drone. */
  async harmlessly(act: () => Promise<unknown>) {
    const isSafe = ({ deliveryId, droneId, pickupETA }: Plan) =>
      Date.parse(pickupETA) > this.now + NOT_DUE && !this.waiting.has(deliveryId) && !this.#mayBeLate(droneId);
    const safe = [...this.plans.values()].filter(isSafe);
    await act();
    this.#read();
    for (const { deliveryId, deadline, deliveryETA } of safe) {
      const plan = this.plans.get(deliveryId) ?? assert.fail(`${deliveryId} has failed needlessly`);
      const latest = Math.max(Date.parse(deliveryETA), this.#firstETAs.get(deliveryId)! + HOUR);
      assert.ok(deadline || Date.parse(plan.deliveryETA) <= latest, `${deliveryId} has left its hour needlessly`);
    }
  }

  /** The drones wait with their reports until the service is back. */
  async outage(milliseconds: number) {
    this.isBehind = true;
    this.divert([...this.flights.keys()]);
    this.service.simulation.stop('drone');
    await this.service.whenTimePasses(milliseconds);
    await this.restart();
  }

  /** Lets time pass, with the drones flying their missions as ordered. */
  async pass(milliseconds: number) {
    const end = this.now + milliseconds;
    for (;;) {
      const due = this.slots.filter(({ droneId, deliveryId }) => deliveryId !== '' && !this.flights.has(droneId));
      for (const { droneId, from } of due) if (from <= this.now) await this.#takeOff(droneId);
      for (const [droneId, aircraft] of this.flights) await this.#fly(droneId, aircraft);
      this.#read();
      if (this.now >= end) return;
      const steps = [...this.flights.values()].map(({ doneAt }) => doneAt);
      const starts = this.slots.flatMap(({ from, to }) => [from, to]);
      if (this.slots.some(({ droneId, from }) => from <= this.now && this.#mayBeLate(droneId)))
        steps.push(this.now + 30_000);
      // A booking that has been woken may be given a slot that starts at once.
      if (this.service.db.get('SELECT 1 FROM waiting WHERE woken')) steps.push(this.now + 100);
      const next = Math.min(end, ...[...steps, ...starts].filter((time) => time > this.now));
      await this.service.whenTimePasses(next - this.now);
    }
  }

  /** `newcomer` is the delivery that has just been booked or changed, for which others may only have made room. */
  async check(newcomer = '') {
    this.#read(newcomer);
    await this.pass(0);
    while (this.service.db.get('SELECT 1 FROM waiting WHERE woken')) await this.pass(100);
    await this.service.simulation.settle();
    this.#read();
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
    assert.deepEqual(
      waiting.sort(),
      [...this.waiting].filter((id) => this.plans.has(id)).sort(),
      'a wait was not announced',
    );
    if (waiting.length > 0) this.seen.add('waiting');
    const droneIds = new Set([...this.fleet.drones.map(({ id }) => id), ...slots.map(({ droneId }) => droneId)]);
    for (const [droneId, unpack] of readCalendars(this.service.db, [...droneIds])) {
      assert.deepEqual(
        unpack().map(({ id, from, to }) => [id, from * 1000, to * 1000]),
        slots.filter((slot) => slot.droneId === droneId).map(({ id, from, to }) => [id, from, to]),
        'a start would differ from the store',
      );
    }
    for (const { id: droneId } of this.readsCalendars ? this.fleet.drones : []) {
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
    const undisturbed = [...this.flights.values()].filter(({ isDisturbed }) => !isDisturbed);
    const types: string[] = [DroneAssigned.type, DroneAwaited.type, DroneRefused.type];
    for (const { type, data, time } of events.slice(this.#eventsRead) as { type: string; data: any; time: any }[]) {
      if (!types.includes(type)) continue;
      const { deliveryId, pickupTime, pickupETA, deliveryETA, deadline, assignment, failure } = data;
      const before = this.plans.get(deliveryId);
      const isOther = deliveryId !== newcomer;
      const isFlying = undisturbed.some(({ mission }) => mission.id === `${deliveryId}/${before?.assignment}`);
      assert.ok(!isOther || !isFlying, 'a flight under way was touched');
      if (type === DroneAwaited.type) {
        this.waiting.add(deliveryId);
        this.plans.set(deliveryId, { ...before, ...data });
        continue;
      }
      this.waiting.delete(deliveryId);
      if (failure) {
        assert.ok(!newcomer || !before, 'an accepted booking was dropped');
        this.seen.add(failure.code);
        this.plans.delete(deliveryId);
        continue;
      }
      assert.ok(
        pickupETA >= (pickupTime ?? '') && (this.#mayBeLate(data.droneId) || deliveryETA <= (deadline ?? '~')),
        'broken window',
      );
      const lapsesAt = Math.max(Date.parse(deadline) || 0, Date.parse(before?.deliveryETA ?? deliveryETA)) + 2 * HOUR;
      assert.ok(!isOther || new Date(time).getTime() <= lapsesAt, 'a booking that had lapsed has a new plan');
      // A booking that has waited from the start is told its first ETA only now.
      if (!isOther || !this.#firstETAs.has(deliveryId)) this.#firstETAs.set(deliveryId, Date.parse(deliveryETA));
      if (isOther) assert.ok(before && assignment > before.assignment, 'a new plan under an old number');
      if (isOther && newcomer && !this.#mayBeLate(data.droneId)) {
        assert.ok(deadline || Date.parse(deliveryETA) <= this.#firstETAs.get(deliveryId)! + HOUR, 'slid too far');
        this.seen.add(before?.droneId === data.droneId ? 'slid' : 'changed drone');
      }
      this.plans.set(deliveryId, data);
    }
    this.#eventsRead = events.length;
  }

  report(droneId: string, report: Report) {
    return this.service.simulation.request<Orders>(droneSubject(droneId, 'report'), report);
  }

  async #takeOff(droneId: string) {
    if (this.flights.has(droneId)) return;
    const { mission, action } = await this.report(droneId, {});
    if (!mission || action !== 'prepare') return;
    const slot = this.slots.find((one) => one.droneId === droneId)!;
    this.#read();
    const mayBeLate = this.#mayBeLate(droneId);
    if (!mayBeLate) {
      const { readyAt } = checkMission(this.fleet, droneId, mission, slot.from);
      const told = Date.parse(this.plans.get(mission.deliveryId)!.deliveryETA);
      assert.ok(readyAt <= slot.to + 2 * ROUNDING, `the slot is ${readyAt - slot.to} ms too short`);
      assert.ok(Math.abs(timesOf(mission, slot.from).droppedOff - told) <= 2 * ROUNDING, 'an untrue ETA');
    }
    if (Object.values(mission.waypoints).some((leg) => leg.length > 2)) this.seen.add('detour');
    const orders = await this.report(droneId, { missionId: mission.id, event: 'ready' });
    if (orders.action !== 'flyToPickup') return;
    const aircraft = new Aircraft(mission, this.pace);
    aircraft.isDisturbed ||= mayBeLate;
    aircraft.obey(orders.action, orders.mission!, mayBeLate ? this.now : slot.from);
    this.flights.set(droneId, aircraft);
  }

  async #fly(droneId: string, aircraft: Aircraft) {
    const { id, deliveryId } = aircraft.mission;
    do {
      const report = aircraft.moveTo(this.now);
      const { action, mission } = await this.report(droneId, report);
      if (report.event === 'droppedOff') {
        this.#read();
        this.plans.delete(deliveryId);
        this.seen.add('delivered');
      }
      if (mission?.id !== id) {
        this.flights.delete(droneId);
        return;
      }
      if (mission.reroutes) this.seen.add('rerouted');
      aircraft.obey(action, mission, this.now);
      if (action !== 'wait') continue;
      await this.service.when(PickupCleared, { deliveryId, assignment: Number(id.split('/')[1]) });
      const cleared = await this.report(droneId, { missionId: id, position: report.position });
      aircraft.obey(cleared.action, cleared.mission!, this.now);
    } while (aircraft.doneAt <= this.now);
    this.#checkOrders(droneId, aircraft);
  }

  /** What a drone is told to fly keeps out of the zones and within its range, or else the operator has been warned. */
  #checkOrders(droneId: string, { action, leg, mission, flownKm }: Aircraft) {
    const { flight, lost } = loadDrone(this.service.db, droneId);
    if ((flight ?? lost)?.hazard) this.seen.add('hazard');
    if ((flight ?? lost)?.hazard || !['flyToPickup', 'flyToDropOff', 'return'].includes(action)) return;
    const { toDropOff, toDepot } = mission.waypoints;
    const legs = [leg, ...(action === 'flyToPickup' ? [toDropOff] : []), ...(action === 'return' ? [] : [toDepot])];
    for (const one of legs) checkLeg(this.fleet, one, this.now - MINUTE, this.now);
    const model = this.fleet.models.find(({ id }) => id === this.fleet.drones.find((one) => one.id === droneId)?.model);
    const km = legs.reduce((sum, one) => sum + kmAlong(one), flownKm);
    assert.ok(!model || km <= model.rangeKm + 0.05, `ordered to fly ${km} km`);
  }
}
