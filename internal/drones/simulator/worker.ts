import { type Bus, type Clock, supervisorPid } from '../../platform/index.ts';
import { isDemoDrone } from '../services/drone/fleet/demo-fleet.ts';
import type { DroneAppSettings } from '../settings.ts';
import { Simulator } from './simulator.ts';
import { GROUND_STATION } from './subjects.ts';

export const simulatorWorker = {
  ...GROUND_STATION,
  start(bus: Bus, clock: Clock, { simulate }: DroneAppSettings) {
    // `up` starts it unasked for the demo, and real drones may be imported while it runs.
    const wasAskedFor = simulate || supervisorPid === undefined;
    const simulator = new Simulator(bus, clock, undefined, (id, { depot }) => wasAskedFor || isDemoDrone(id, depot));
    return {
      stop: () => simulator.stop(),
      isIdle: (duration: number) => clock.now() - simulator.lastFlying >= duration,
    };
  },
};
