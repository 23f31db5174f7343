// Reads and replaces the running fleet, for the gateway and the command line.
import { randomUUID } from 'node:crypto';
import { CHANGE_TIMEOUT, type Directory, isRejection } from '../../platform/index.ts';
import { Rejection, Unavailable } from '../../runtime/index.ts';
import { type Fleet, MAX_FLEET_BYTES } from '../services/drone/fleet/fleet.ts';
import { versionOf } from '../services/drone/fleet/intake.ts';
import type { Impact } from '../services/drone/scheduling/impact.ts';
import { drone } from './services.ts';

/** The service prepares the new zones and plans the bookings again before it answers. */
const REPLACE_TIMEOUT_MS = 120_000;
const LONGEST_PART = 256 * 1024;

export async function readFleet(directory: Directory) {
  const loaded = await directory.call(drone, drone.calls.fleet, {}, CHANGE_TIMEOUT);
  if (!loaded) throw new Unavailable('the drone service has not loaded its fleet yet');
  return { ...loaded, version: versionOf(loaded.fleet) };
}

export const isFleetChanged = (error: unknown): boolean => isRejection(error) && error.code === 'fleet_changed';

interface Replacing {
  dryRun: boolean;
  /** It is refused unless the running fleet has one of these versions. */
  replaces: string[] | undefined;
}

export async function replaceFleet(directory: Directory, fleet: Fleet, options: Replacing): Promise<Impact> {
  const json = JSON.stringify(fleet);
  if (Buffer.byteLength(json) > MAX_FLEET_BYTES) {
    throw new Rejection(`the fleet is larger than the limit of ${MAX_FLEET_BYTES} bytes`, { code: 'too_large' });
  }
  // The service holds an upload in memory, so a copy that takes over, or a restart, needs it again.
  return sendFleet(directory, json, options).catch((error) => {
    if (isRejection(error) && error.code === 'conflict') return sendFleet(directory, json, options);
    throw error;
  });
}

async function sendFleet(directory: Directory, json: string, options: Replacing): Promise<Impact> {
  const upload = randomUUID();
  // A character takes up to three bytes in a message, and the rest is left for headers.
  const length = Math.min(LONGEST_PART, Math.floor((directory.bus.server?.maxPayload ?? LONGEST_PART) / 4));
  for (let offset = 0; offset < json.length; offset += length) {
    const text = json.slice(offset, offset + length);
    await directory.call(drone, drone.calls.stageFleet, { upload, offset, text }, CHANGE_TIMEOUT);
  }
  return directory.call(drone, drone.calls.replaceFleet, { upload, ...options }, REPLACE_TIMEOUT_MS);
}
