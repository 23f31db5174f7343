// A backup needs a moment in which no changelog grows. It asks for one, and then checks for itself that it got it.
import { pauseSubject } from '../../../streams/topology.ts';
import type { Clock } from '../api/clock.ts';
import type { Bus } from '../bus/bus.ts';
import type { ChangelogWriter } from './writer.ts';

/** A pause ends by itself, in case the backup has died. */
export const LONGEST_PAUSE_MS = 1000;

const [PAUSE, RESUME] = ['pause', 'resume'];

/** Asks the services' active copies to hold back their entries. Returns how to let them go on. */
export function requestPause(bus: Bus, services: readonly string[]): () => void {
  const tell = (word: string) => {
    for (const service of services) bus.notify(pauseSubject(service), word);
  };
  tell(PAUSE);
  return () => tell(RESUME);
}

/** A second request does not lengthen a pause. Returns how to stop listening. */
export function obeyPauses(
  { bus, clock, service }: { bus: Bus; clock: Clock; service: string },
  writer: ChangelogWriter,
): () => void {
  let resume: (() => void) | undefined;
  const unsubscribe = bus.subscribe(pauseSubject(service), ({ bytes }) => {
    if (Buffer.from(bytes).toString() !== PAUSE) return resume?.();
    writer.paused ??= new Promise((resolve) => {
      const cancel = clock.after(LONGEST_PAUSE_MS, () => resume?.());
      resume = () => {
        cancel();
        resume = writer.paused = undefined;
        resolve();
      };
    });
  });
  return () => {
    unsubscribe();
    resume?.();
  };
}
