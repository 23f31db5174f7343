// How a command borrows a service's store from a running `quadrille up`.
//
// 1. The borrower takes the store's loan lock, and asks the service to release the store.
// 2. The service's process sees that the lock is held, and stops. `up` starts it again at once.
// 3. The new process waits for the loan lock, which the system frees however the borrower ends.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { callSubject } from '../../../streams/topology.ts';
import { isUnavailable, NoResponders, UserError } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { serve } from '../../runtime/processing/calls.ts';
import { lock, storePath } from '../../runtime/store/files.ts';
import type { Settings } from '../config/settings.ts';
import { supervisorLock } from '../data/data-folder.ts';
import { isReplicated } from '../data/store-checks.ts';
import type { Directory } from '../inspect/directory.ts';
import { report } from './supervision.ts';

const RELEASE = 'runtime.release';
const ANSWER_TIMEOUT_MS = 2000;
const RESUME_TIMEOUT_MS = 30_000;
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

export interface Loan {
  giveBack(): void;
  /** Once it is given back: waits for a service that `up` was running to answer again. False if it does not in time. */
  untilResumed(): Promise<boolean>;
}

/**
 * Keeps `quadrille up` from running a service until the loan is given back, or this process ends.
 * A service that something else has started goes on, and still holds its store.
 */
export async function borrowStore(service: string, settings: Settings, whenTaken: string): Promise<Loan> {
  const isUpRunning = () => isLocked(supervisorLock(settings.data));
  const path = storePath(settings.data, service);
  if (isReplicated(path) && isUpRunning() && isLocked(path)) {
    throw new UserError(
      `"quadrille up --failover" runs ${service} on ${settings.data}, and does not lend its store, as a standby would ` +
        'take over. Stop every copy of it first. To run a replacement, restart "quadrille up" with --with on each machine.',
    );
  }
  const giveBack = lock(loanOf(settings.data, service), whenTaken);
  const connected = async <T>(use: (directory: Directory) => Promise<T>) =>
    (await import('../data/with-directory.ts')).withDirectory(settings, use);
  const answer = isUpRunning() ? await connected((directory) => askToRelease(service, directory)) : 'absent';
  while (answer === 'answered' && isLocked(path)) await sleep(POLL_INTERVAL_MS);

  async function untilAnswering(directory: Directory): Promise<boolean> {
    for (const deadline = Date.now() + RESUME_TIMEOUT_MS; Date.now() < deadline; await sleep(POLL_INTERVAL_MS)) {
      if ((await askToRelease(service, directory)) === 'answered') return true;
    }
    return false;
  }
  return { giveBack, untilResumed: async () => answer === 'absent' || !isUpRunning() || connected(untilAnswering) };
}

/** A service answers once it is ready, and stops only if its store is borrowed. One that `--idle` has stopped is silent. */
async function askToRelease(service: string, directory: Directory): Promise<'answered' | 'silent' | 'absent'> {
  try {
    await directory.request(service, RELEASE, {}, ANSWER_TIMEOUT_MS);
    return 'answered';
  } catch (error) {
    if (!isUnavailable(error)) throw error;
    return error instanceof NoResponders ? 'absent' : 'silent';
  }
}

/** For a process under `quadrille up`: stops it when the service's store is borrowed. */
export function lendStore(service: string, folder: string, bus: Bus, log: Log): void {
  serve(bus, log, releaseSubject(service), async () => {
    if (!isLocked(loanOf(folder, service))) return;
    log.info({}, 'stopping, as another command needs its store');
    await report({ kind: 'lending' });
    process.kill(process.pid, 'SIGTERM');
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
