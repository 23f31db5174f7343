import type { z } from 'zod';
import { get, type Page, path, usePoll } from '../../console/index.ts';
import type { Fleet } from '../services/drone/fleet/fleet.ts';
import type { closure } from '../services/drone/scheduling/closures.ts';
import type { DroneDetail, DroneSummary } from '../services/drone/views.ts';

export type Closure = z.infer<typeof closure>;

/** With when it was read, so that a slow refresh is not taken for a silent drone. */
export type Read<Drone> = Drone & { readAt: number };
const justRead = <Drone>(drone: Drone): Read<Drone> => ({ ...drone, readAt: Date.now() });

export const readFleet = () => get<Fleet & { demo: boolean }>('fleet');

/** The fleet seldom changes, and with its zones it can be large. */
export const useFleet = () => usePoll('fleet', readFleet, 30_000);

export const useClosures = () => usePoll('closures', () => get<Page<Closure>>('closures'), 3000);

export const CALENDAR_PAGE = 30;

/** With one reservation more than a page, to tell whether there is another. Nothing if no drone is selected. */
export const useDrone = (id: string, after: string | undefined) =>
  usePoll(
    `${id} ${after}`,
    async () =>
      id ? justRead(await get<DroneDetail>(path`drones/${id}`, { after, limit: CALENDAR_PAGE + 1 })) : undefined,
    1000,
  );

const PAGE = 250;

let changes = 0;

/** After a change that may concern any drone, all of them are read again without pauses. */
export function expireDrones(): void {
  changes++;
}

interface DronePages {
  drones: Read<DroneSummary>[];
  /** Where the next page starts. */
  offset: number;
  /** Whether every drone has been seen since the latest change. */
  whole: boolean;
  changes: number;
}

async function loadNextPage(before?: DronePages): Promise<DronePages> {
  const drones = before?.drones ?? [];
  const { offset, whole, ...round } = before?.changes === changes ? before : { offset: 0, whole: false, changes };
  const { items, next } = await get<Page<DroneSummary>>('drones', { cursor: offset, limit: PAGE });
  return {
    drones: drones.toSpliced(offset, next ? items.length : drones.length, ...items.map(justRead)),
    offset: Number(next),
    whole: whole || !next,
    changes: round.changes,
  };
}

/** Loads every page, then refreshes one page a second, so the load on the gateway does not grow with the fleet. */
export const useDrones = () => usePoll<DronePages>('drones', loadNextPage, ({ whole }) => (whole ? 1000 : 0));
