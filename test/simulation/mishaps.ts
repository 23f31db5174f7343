// What befalls the fleet. Each says what it has done.
import { loadDrone } from '../../internal/drones/services/drone/flight-records.ts';
import { droneSubject, type Report } from '../../streams/delivery/drone-link.ts';
import { DroneArrived, DroneAssigned, PackagePickedUp } from '../../streams/delivery/index.ts';
import type { Envelope } from '../../streams/envelope.ts';
import { insist } from './clients.ts';
import { SECOND, type System } from './system.ts';
import { FAIR, withZone, zoneOf } from './zones.ts';

export const MISHAPS: ((system: System, droneId: string) => string)[] = [
  (system, droneId) => {
    const missionId = loadDrone(system.process('drone').db, droneId).flight?.mission.id;
    say(system, droneId, { missionId, event: 'aborted', reason: 'a gust' });
    restoreLater(system, droneId);
    return `${droneId} aborts`;
  },

  (system, droneId) => {
    insist(system, 'drone', () => system.droneCalls.ground, { droneId, reason: 'an inspection' });
    restoreLater(system, droneId);
    return `${droneId} is grounded by the operator`;
  },

  (system) => {
    const silence = system.chance.between(0, 2 * system.droneSilence);
    system.drones?.stop();
    system.drones = undefined;
    system.dronesFellSilent = true;
    system.world.later(silence, () => system.startDrones());
    return `all drones are silent for ${silence / SECOND} s`;
  },

  (system) => {
    const gap = system.chance.between(0, system.chance.pick([3, 12]) * system.droneSilence);
    system.world.cutOff(system.world.clients.get('the drones')!, gap);
    system.dronesFellSilent = true;
    return `all drones fly on through a radio gap of ${gap / SECOND} s`;
  },

  (system, droneId) => {
    say(system, droneId, { event: 'notReady' });
    return `${droneId} says in advance that it is not ready`;
  },

  (system, droneId) => {
    const { chance, world } = system;
    const from = world.clock.now() + chance.between(0, 20 * SECOND);
    const closure = {
      ...chance.pick([{ droneId }, { depotId: 'home' }]),
      from: iso(from),
      until: iso(from + chance.between(1, 60) * SECOND),
      dryRun: chance.happens(0.2),
    };
    const lift = ({ id }) => insist(system, 'drone', () => system.droneCalls.removeClosure, { id });
    const liftLater = (added) => chance.happens(0.4) && world.later(chance.upTo(10 * SECOND), () => lift(added));
    insist(system, 'drone', () => system.droneCalls.addClosure, closure, liftLater);
    system.operations.push('closure');
    return `a closure is added: ${JSON.stringify(closure)}`;
  },

  (system, droneId) => {
    const what = editFleet(system, droneId);
    system.process('drone').crash('to read the fleet file');
    return `the fleet file ${what}`;
  },

  (system, droneId) => {
    const what = editFleet(system, droneId);
    // A second attempt sends the fleet as it is then, so it cannot undo a later edit.
    const change = {
      get fleet() {
        return system.fleet;
      },
      dryRun: false,
    };
    insist(system, 'drone', () => system.droneCalls.replaceFleet, change);
    system.operations.push('fleet change');
    return `the running fleet ${what}`;
  },
];

const BAD_ENDINGS: Record<string, Report['event'][]> = {
  [DroneAssigned.type]: ['notReady'],
  [DroneArrived.type]: ['pickupFailed'],
  [PackagePickedUp.type]: ['dropOffFailed', 'aborted'],
};

/** The drone of this event reports that it cannot take its next step. Its report races with the one that it could. */
export function endBadly(system: System, { type, data }: Envelope<any>): void {
  if (!BAD_ENDINGS[type]) return;
  const event = system.chance.pick(BAD_ENDINGS[type]);
  system.world.record.note('the fleet', `${data.droneId} reports ${event}`, data.deliveryId);
  say(system, data.droneId, { missionId: `${data.deliveryId}/${data.assignment}`, event });
  if (event === 'aborted') restoreLater(system, data.droneId);
}

function say(system: System, droneId: string, report: Report): void {
  system.world.clients.get('the drones')!.notify(droneSubject(droneId, 'report'), JSON.stringify(report));
}

const iso = (time: number) => new Date(time).toISOString();

function editFleet(system: System, droneId: string): string {
  const { fleet, chance, world } = system;
  const from = world.clock.now() + chance.between(0, 20 * SECOND);
  const fair = zoneOf(FAIR, { name: 'a fair', from: iso(from), until: iso(from + 30 * SECOND) });
  const [what, edit] = chance.pick([
    [`loses ${droneId}`, { drones: fleet.drones.filter(({ id }) => id !== droneId) }],
    ['loses a place', { places: fleet.places?.slice(1) }],
    ['has a slower model', { models: fleet.models.map((model) => ({ ...model, speedKmh: 1500 })) }],
    [`has a zone from ${iso(from)}`, withZone(fleet, fair)],
  ] as const);
  system.fleet = { ...fleet, ...edit };
  return what;
}

function restoreLater(system: System, droneId: string): void {
  if (system.chance.happens(0.3)) return;
  system.world.later(system.chance.upTo(10 * SECOND), () => {
    system.world.record.note('the fleet', `${droneId} is restored`);
    insist(system, 'drone', () => system.droneCalls.restore, { droneId });
  });
}
