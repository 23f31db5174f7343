import { isDeepStrictEqual } from 'node:util';
import type { Settings } from '../../platform/app/index.ts';
import { type Directory, print, printJson, UserError, withDirectory } from '../../platform/index.ts';
import { isFleetChanged, readFleet, replaceFleet } from '../routes/fleet-calls.ts';
import { describeChanges } from '../services/drone/fleet/change-summary.ts';
import { changesBetween } from '../services/drone/fleet/changes.ts';
import { type Input, merge, partsIn } from './merge.ts';
import { removedZones } from './removed-zones.ts';
import { describeImpact, notesOn } from './report.ts';
import { readSource } from './sources.ts';

const MAX_ATTEMPTS = 10;

/** If someone else changes the fleet meanwhile, their change is kept, or this import is refused. */
export async function applyImport(directory: Directory, input: Input, dryRun: boolean) {
  const first = await readFleet(directory);
  for (let [running, attempt] = [first, 1]; ; attempt++) {
    const fleet = merge(running, input);
    const notes = notesOn(input.sources, fleet);
    const removed = input.removeZones ? undefined : removedZones(running.fleet, fleet);
    if (removed) {
      const warning = `This would remove ${removed}. Name all your zone files, or add --remove-zones.`;
      if (!dryRun) throw new UserError(`Nothing was imported. ${warning}`);
      notes.push(warning);
    }
    try {
      const impact = await replaceFleet(directory, fleet, { dryRun, replaces: [running.version] });
      return { changes: changesBetween(running.fleet, fleet), impact, notes, wasDemo: running.demo };
    } catch (error) {
      if (!isFleetChanged(error) || attempt === MAX_ATTEMPTS) throw error;
    }
    running = await readFleet(directory);
    const isTheirs = (part: keyof typeof fleet) =>
      [first.fleet, fleet].every((known) => !isDeepStrictEqual(known[part], running.fleet[part]));
    const contested = partsIn(input).filter(isTheirs);
    if (contested.length > 0) {
      throw new UserError(
        `Someone else has just changed the ${contested.join(', ')}, so nothing was imported. ` +
          'Compare your files with "quadrille fleet export".',
      );
    }
  }
}

interface Flags {
  dryRun?: boolean;
  timeZone?: string;
  removeZones?: boolean;
  json?: boolean;
}

export async function importFleet(paths: string[], flags: Flags, settings: Settings): Promise<void> {
  const { dryRun = false, timeZone, removeZones, json } = flags;
  const input = { sources: [...new Set(paths)].map(readSource), timeZone, removeZones };
  const { changes, impact, notes, wasDemo } = await withDirectory(settings, (directory) =>
    applyImport(directory, input, dryRun),
  );
  if (json) return printJson({ dryRun, changes, ...impact, notes });
  const lines = describeChanges(changes);
  if (lines.length === 0) return print(...notes, 'The fleet already has these entries.');
  for (const line of [...notes, ...lines, ...describeImpact(impact)]) print(line);
  if (dryRun) print('This was a dry run: nothing has changed.');
  else if (wasDemo)
    print('The fleet is no longer the demo. Simulating drones of your own, or any after a restart, takes --simulate.');
}
