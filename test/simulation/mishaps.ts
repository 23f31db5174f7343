// What befalls the fleet. Each says what it has done.
import { loadDrone } from '../../internal/drones/services/drone/flight-records.ts';
import { droneSubject, type Report } from '../../streams/delivery/drone-link.ts';
import { insist } from './clients.ts';
import { SECOND, type System } from './system.ts';

export const MISHAPS: ((system: System, droneId: string) => string)[] = [
  (system, droneId) => {
    const missionId = loadDrone(system.process('drone').db, droneId).flight?.mission.id;
    const report: Report = { missionId, event: 'aborted', reason: 'a gust' };
    system.world.clients.get('the drones')!.notify(droneSubject(droneId, 'report'), JSON.stringify(report));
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

  (system, droneId) => {
    const { fleet, chance } = system;
    const [what, edit] = chance.pick([
      [`loses ${droneId}`, { drones: fleet.drones.filter(({ id }) => id !== droneId) }],
      ['loses a place', { places: fleet.places?.slice(1) }],
      ['has a slower model', { models: fleet.models.map((model) => ({ ...model, speedKmh: 1500 })) }],
    ] as const);
    system.fleet = { ...fleet, ...edit };
    system.process('drone').crash('to read the fleet file');
    return `the fleet file ${what}`;
  },
];

function restoreLater(system: System, droneId: string): void {
  if (system.chance.happens(0.3)) return;
  system.world.later(system.chance.upTo(10 * SECOND), () => {
    system.world.record.note('the fleet', `${droneId} is restored`);
    insist(system, 'drone', () => system.droneCalls.restore, { droneId });
  });
}
