import { type Clock, systemClock } from '../../runtime/api/clock.ts';
import type { Worker } from '../app/application.ts';
import type { Settings } from '../config/settings.ts';
import { busFor } from '../data/bus.ts';
import type { Surroundings } from './hosting.ts';
import { firstFailure, type Unit } from './unit.ts';
import { whileElected } from './worker-election.ts';

/** Loads one of the application's workers, and returns a function that starts it. */
export async function loadWorker({ name, load }: Worker<Settings>): Promise<(surroundings: Surroundings) => Unit> {
  const { start, subscribes } = await load();
  return ({ settings, log }) => {
    const bus = busFor(name, settings, log.child({ service: name }));
    const startOn = (clock: Clock) => start(bus, clock, settings);
    const worker = settings.failover ? whileElected(name, bus, systemClock, startOn) : startOn(systemClock);
    const connected = bus.connectPatiently();
    return {
      name,
      bus,
      ready: connected.then(() => bus.connection?.flush()).then(() => undefined),
      failed: firstFailure(connected),
      async stop() {
        worker.stop();
        await bus.close();
      },
      isIdle: (duration) => worker.isIdle?.(duration) ?? false,
      wakeConditions: () => ({ consumers: [], calls: [...subscribes], answers: {} }),
    };
  };
}
