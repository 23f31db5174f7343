// How a command borrows a service's store from a running `quadrille up`.
//
// 1. The borrower takes the store's loan lock, and asks the service to release the store.
// 2. The service's process sees that the lock is held, and stops. `up` starts it again, as it would after any exit.
// 3. The new process waits for the loan lock, which the system frees however the borrower ends.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { callSubject } from '../../../streams/topology.ts';
import { isUnavailable, UserError } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { serve } from '../../runtime/processing/calls.ts';
import { lock, storePath } from '../../runtime/store/files.ts';
import type { Settings } from '../config/settings.ts';
import { supervisorLock } from '../data/data-folder.ts';
import { report } from './supervision.ts';

const RELEASE = 'runtime.release';
const ANSWER_TIMEOUT_MS = 2000;
const POLL_INTERVAL_MS = 100;

export const releaseSubject = (service: string): string => callSubject(service, RELEASE);

const loanOf = (folder: string, service: string) => `${storePath(folder, service)}-loan`;

function isLocked(path: string): boolean {
  try {
    if (existsSync(`${path}-lock`)) lock(path, 'taken')();
    return false;
  } catch (error) {
    if (error instanceof UserError && error.message === 'taken') return true;
    throw error;
  }
}

/**
 * Keeps `quadrille up` from running a service until the function that this gives is called, or this process ends.
 * A service that something else has started goes on, and still holds its store.
 */
export async function borrowStore(service: string, settings: Settings, whenTaken: string): Promise<() => void> {
  const giveBack = lock(loanOf(settings.data, service), whenTaken);
  if (!isLocked(supervisorLock(settings.data))) return giveBack;
  const { withDirectory } = await import('../data/with-directory.ts');
  const isStopping = await withDirectory(settings, (directory) =>
    directory.request(service, RELEASE, {}, ANSWER_TIMEOUT_MS).catch((error) => {
      if (!isUnavailable(error)) throw error;
    }),
  );
  while (isStopping && isLocked(storePath(settings.data, service))) await sleep(POLL_INTERVAL_MS);
  return giveBack;
}

/** For a process under `quadrille up`: stops it when the service's store is borrowed. */
export function lendStore(service: string, folder: string, bus: Bus, log: Log): void {
  serve(bus, log, releaseSubject(service), () => {
    if (!isLocked(loanOf(folder, service))) return false;
    log.info({}, 'stopping, as another command needs its store');
    return process.kill(process.pid, 'SIGTERM');
  });
}

/** For a process under `quadrille up`: resolves when none of the services' stores is borrowed. */
export async function untilReturned(services: string[], folder: string, log: Log): Promise<void> {
  const borrowed = () => services.find((service) => isLocked(loanOf(folder, service)));
  const service = borrowed();
  if (service === undefined) return;
  log.info({ service }, 'waiting until the command that has its store ends');
  // `up` must not wait for this process, nor hold calls for it.
  await report({ kind: 'ready', url: undefined });
  while (borrowed()) await sleep(POLL_INTERVAL_MS);
}
