// Finds one moment of all stores, when some of them are replicated.
//
// An effect is stored only after its cause, in a changelog or in a plain store. So if no changelog has grown between two
// readings, the changelogs and a snapshot of the plain stores taken in between hold no effect without its cause.
import { setTimeout as sleep } from 'node:timers/promises';
import { isUnavailable, messageOf, Unavailable, UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { Entry } from '../../runtime/replication/entry.ts';
import { LONGEST_PAUSE_MS, requestPause } from '../../runtime/replication/pause.ts';
import { type ChangelogReader, isSamePlace } from './changelog-reader.ts';
import { closeSnapshots, openSnapshots, type Snapshots } from './snapshots.ts';

const MOST_TRIES = 8;
/** The writers work for at least this long between two pauses. */
const RETRY_MS = 1000;
const FOLLOW_MS = 100;

/** Leaves each changelog's file as of the same moment as the snapshots of the plain stores at `paths`. */
export async function readCut(bus: Bus, changelogs: ChangelogReader[], paths: string[]): Promise<Snapshots> {
  try {
    for (let tries = 1; ; tries++) {
      try {
        await catchUp(changelogs);
        const { snapshots, heads } = await findCut(bus, changelogs, paths);
        await settled([...heads].map(([changelog, head]) => changelog.advanceTo(head))).catch((error) => {
          closeSnapshots(snapshots);
          throw error;
        });
        return snapshots;
      } catch (error) {
        if (!isUnavailable(error)) throw error;
        if (tries === MOST_TRIES) throw new UserError(`No backup was made: ${messageOf(error)}.`);
        await sleep(RETRY_MS);
      }
    }
  } finally {
    for (const changelog of changelogs) changelog.close();
  }
}

/** The small stores keep up while the large ones load, so that little is left to read, or to be trimmed, after the cut. */
async function catchUp(changelogs: ChangelogReader[]): Promise<void> {
  const loading = new Set(changelogs);
  const follow = async (changelog: ChangelogReader) => {
    try {
      await changelog.advanceTo(await changelog.head());
    } finally {
      loading.delete(changelog);
    }
    do {
      await changelog.advanceTo(await changelog.head());
      if (loading.size > 0) await sleep(FOLLOW_MS);
    } while (loading.size > 0);
  };
  await settled(changelogs.map(follow));
}

async function findCut(bus: Bus, changelogs: ChangelogReader[], paths: string[]) {
  const readHeads = async () =>
    new Map<ChangelogReader, Entry>(await Promise.all(changelogs.map(async (one) => [one, await one.head()] as const)));
  const checks = new Map(await Promise.all(changelogs.map(async (one) => [one, await one.endCheck()] as const)));
  const began = performance.now();
  const resume = requestPause(
    bus,
    changelogs.map(({ service }) => service),
  );
  try {
    let before = await readHeads();
    do {
      const snapshots = await openSnapshots(paths);
      let isCut = false;
      try {
        const heads = await readHeads();
        for (const [changelog, head] of heads) checks.get(changelog)?.(head);
        isCut = changelogs.every((one) => isSamePlace(before.get(one), heads.get(one)));
        if (isCut) return { heads, snapshots: { ...snapshots, heldMs: Math.ceil(performance.now() - began) } };
        before = heads;
      } finally {
        if (!isCut) closeSnapshots(snapshots);
      }
    } while (performance.now() - began < LONGEST_PAUSE_MS);
    throw new Unavailable("the services did not pause. Check that the broker's permissions are this version's");
  } finally {
    resume();
  }
}

/** Like `Promise.all`, but nothing is still running when it rejects. */
async function settled(work: Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
