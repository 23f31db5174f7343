import { get, type Page, path, usePoll } from '../../console/index.ts';
import type { Fleet } from '../services/drone/fleet/fleet.ts';
import type { DroneDetail, DroneSummary } from '../services/drone/views.ts';

/** The fleet seldom changes, and with its zones it can be large. */
export const useFleet = () => usePoll('fleet', () => get<Fleet & { demo: boolean }>('fleet'), 60_000);

export const CALENDAR_PAGE = 30;

/** With one reservation more than a page, to tell whether there is another. Nothing if no drone is selected. */
export const useDrone = (id: string, after: string | undefined) =>
  usePoll(
    `${id} ${after}`,
    async () => (id ? get<DroneDetail>(path`drones/${id}`, { after, limit: CALENDAR_PAGE + 1 }) : undefined),
    1000,
  );

const PAGE = 250;

interface DronePages {
  drones: DroneSummary[];
  /** Where the next page starts. */
  offset: number;
  /** Whether every drone has been seen once. */
  whole: boolean;
}

async function loadNextPage({ drones, offset, whole }: DronePages = { drones: [], offset: 0, whole: false }) {
  const { items, next } = await get<Page<DroneSummary>>('drones', { cursor: offset, limit: PAGE });
  return {
    drones: drones.toSpliced(offset, next ? items.length : drones.length, ...items),
    offset: Number(next),
    whole: whole || !next,
  };
}

/** Loads every page, then refreshes one page a second, so the load on the gateway does not grow with the fleet. */
export const useDrones = () => usePoll<DronePages>('drones', loadNextPage, ({ whole }) => (whole ? 1000 : 0));
