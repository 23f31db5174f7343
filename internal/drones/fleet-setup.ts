// Which fleet a system runs on, and whether its drones are simulated.
import { createLog, parseJson, peek, readTextFile, storePath, UserError, validate } from '../platform/index.ts';
import { fileNote } from './file-note.ts';
import { removedZones } from './fleet-files/removed-zones.ts';
import { Airspace } from './services/drone/fleet/airspace/airspace.ts';
import { type Fleet, fleetFile } from './services/drone/fleet/fleet.ts';
import { versionOf } from './services/drone/fleet/intake.ts';
import { sampleRequest } from './services/drone/fleet/sample-request.ts';
import { lastFileVersion, loadFleet } from './services/drone/records.ts';
import type { DroneSettings } from './services/drone/service.ts';
import type { DroneAppSettings } from './settings.ts';

/** A fleet that is sure to load. */
export const readFleetFile = (path: string): Fleet =>
  readTextFile(path, 'fleet file', (text) => {
    const fleet = validate(fleetFile, parseJson(Buffer.from(text)));
    Airspace.of(fleet);
    return fleet;
  });

const storedFleet = ({ data }: DroneAppSettings) => peek(storePath(data, 'drone'), loadFleet);

/** An edited file replaces the fleet, but must not take with it zones that were added while the system ran. */
function requireImportedZones(path: string, file: Fleet, settings: DroneAppSettings): void {
  const stored = storedFleet(settings)?.fleet;
  const removed = stored && removedZones(stored, file);
  if (!removed) return;
  const lastFile = peek(storePath(settings.data, 'drone'), lastFileVersion);
  if (lastFile === versionOf(file) || lastFile === versionOf(stored)) return;
  throw new UserError(
    `The fleet file ${path} would remove ${removed}. Import it with your zone files, or with --remove-zones.`,
  );
}

interface FleetAtStart extends Pick<DroneSettings, 'fleet' | 'fleetProblem'> {
  note?: ReturnType<typeof fileNote> | undefined;
}

/** Drones may be in the air, so a mistake in the file stops the service only if it has no earlier fleet of the user's. */
export function fleetAtStart(path: string, settings: DroneAppSettings): FleetAtStart {
  let note: FleetAtStart['note'];
  try {
    const fleet = readFleetFile(path);
    if (settings.failover) note = fileNote(settings.data, fleet, Date.now());
    requireImportedZones(path, fleet, settings);
    return { fleet, note };
  } catch (error) {
    if (!(error instanceof UserError) || storedFleet(settings)?.demo !== false) throw error;
    const fleetProblem = `The drone service runs on the last good fleet. ${error.message}`;
    createLog(settings.logLevel).error({ service: 'drone' }, fleetProblem);
    return { fleetProblem, note };
  }
}

/** Real drones must never get a simulated twin, so by default only the demo fleet is simulated. */
export const isSimulated = (settings: DroneAppSettings): boolean =>
  settings.simulate ?? (settings.fleet === undefined && storedFleet(settings)?.demo !== false);

export function greeting(url: string, settings: DroneAppSettings) {
  const stored = storedFleet(settings);
  const drones = `${stored?.fleet.drones.length} ${stored?.demo ? 'demo ' : ''}drones`;
  return {
    rows: { Fleet: isSimulated(settings) ? `${drones}, simulated` : drones },
    lines: [
      'Book a delivery:',
      `  curl ${url}/api/deliveryrequests -H 'Prefer: wait=5' -H 'Content-Type: application/json' \\`,
      `    -d '${JSON.stringify(sampleRequest(stored))}'`,
    ],
  };
}
