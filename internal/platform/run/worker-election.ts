// Under failover, chooses which copy of a worker runs. A worker has no store to fence, so heartbeats alone decide.
import { randomUUID } from 'node:crypto';
import { workerSubject } from '../../../streams/topology.ts';
import type { Clock } from '../../runtime/api/clock.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { RunningWorker } from '../app/application.ts';

const HEARTBEAT_MS = 250;
/** A copy that has been silent for this long is taken to be gone. */
const SILENCE_MS = 2000;
/** Shorter, so that a copy which was frozen stops whenever another may have started. */
const PAUSE_MS = 1500;
/** How long a copy listens for the others before it may start. */
const LISTEN_MS = 1000;

/** Runs the worker while no other copy does. Of the copies that wait, the one with the lowest id goes next. */
export function whileElected(
  name: string,
  bus: Bus,
  clock: Clock,
  start: (clock: Clock) => RunningWorker,
): RunningWorker {
  const id = randomUUID();
  const others = new Map<string, { isActive: boolean; heardAt: number }>();
  let worker: RunningWorker | undefined;
  let beatAt = performance.now();
  let listeningSince = beatAt;

  const announce = (role: 'active' | 'standby' | 'gone') => bus.notify(workerSubject(name), `${id} ${role}`);
  const unsubscribe = bus.subscribe(workerSubject(name), ({ bytes }) => {
    const [other = id, role] = Buffer.from(bytes).toString().split(' ');
    if (role === 'gone') others.delete(other);
    else if (other !== id) others.set(other, { isActive: role === 'active', heardAt: performance.now() });
  });

  function standBy(): void {
    worker?.stop();
    worker = undefined;
    listeningSince = performance.now();
  }

  const wasPaused = () => performance.now() - beatAt > PAUSE_MS;
  /** After a pause the worker's timers may be due before the heartbeat's. */
  const guarded: Clock = {
    ...clock,
    after: (milliseconds, act) => clock.after(milliseconds, () => (wasPaused() ? standBy() : act())),
  };

  const timer = setInterval(() => {
    if (wasPaused() || !bus.connected) standBy();
    beatAt = performance.now();
    for (const [other, { heardAt }] of others) if (beatAt - heardAt > SILENCE_MS) others.delete(other);
    const rivals = [...others].filter(([other, { isActive }]) =>
      worker ? isActive && other < id : isActive || other < id,
    );
    if (worker && rivals.length > 0) standBy();
    if (!worker && rivals.length === 0 && beatAt - listeningSince >= LISTEN_MS) worker = start(guarded);
    announce(worker ? 'active' : 'standby');
  }, HEARTBEAT_MS);

  return {
    stop() {
      clearInterval(timer);
      unsubscribe();
      standBy();
      announce('gone');
    },
  };
}
