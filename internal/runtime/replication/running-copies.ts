import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../api/errors.ts';
import type { Bus } from '../bus/bus.ts';
import { isLive, REPORT_EVERY_MS, readCopies } from './copies.ts';

/**
 * Throws if a copy of the service, or of any service, is running in any role. The record of one that has just been killed
 * looks the same, so this waits until each record is either renewed or too old.
 */
export async function refuseRunningCopies(bus: Bus, service?: string): Promise<void> {
  const readLive = async () => (await readCopies(bus, service)).filter((copy) => isLive(copy, Date.now()));
  const first = await readLive();
  for (let live = first; live.length > 0; ) {
    await sleep(REPORT_EVERY_MS / 2);
    live = await readLive();
    if (live.every(({ id, time }) => first.some((copy) => copy.id === id && copy.time === time))) continue;
    const where = new Set(live.map((copy) => `${copy.service} on ${copy.machine}`));
    throw new UserError(`Still running: ${[...where].sort().join(', ')}. Stop every copy first, standbys too.`);
  }
}
