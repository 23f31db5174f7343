// What a power cut, a failing disk or a careless operator does to a broker. Files are damaged while it is down.
import { existsSync, readdirSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';

const streamFolder = (storeDir: string, stream: string) => join(storeDir, 'jetstream', '$G', 'streams', stream);
const filesIn = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);

/** Cuts a share off the newest block of messages, most likely in the middle of one. Returns the bytes lost. */
export function cutTail(storeDir: string, stream: string, share: number): number {
  const folder = join(streamFolder(storeDir, stream), 'msgs');
  const newest = filesIn(folder)
    .filter((name) => name.endsWith('.blk'))
    .sort((a, b) => Number.parseInt(b, 10) - Number.parseInt(a, 10))
    .map((name) => join(folder, name))
    .find((path) => statSync(path).size > 0);
  if (!newest) return 0;
  const { size } = statSync(newest);
  const lost = Math.ceil(size * share);
  truncateSync(newest, size - lost);
  return lost;
}

/** Returns how many consumers have forgotten their place. */
export function emptyConsumers(storeDir: string, stream: string): number {
  const folder = join(streamFolder(storeDir, stream), 'obs');
  const states = filesIn(folder)
    .map((consumer) => join(folder, consumer, 'o.dat'))
    .filter(existsSync);
  for (const state of states) truncateSync(state);
  return states.length;
}

export const deleteStore = (storeDir: string): void => rmSync(join(storeDir, 'jetstream'), { recursive: true });
