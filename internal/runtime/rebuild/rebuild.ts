// Makes a stopped service's tables again from the events that it has handled.
//
// The inbox lists those events, so it also shows whether the streams still hold them all. Everything else in the store
// stays as it is: unread events are handled when the service next runs, and so are dead letters that are replayed.
import { rmSync, writeFileSync } from 'node:fs';
import { replaySubject } from '../../../streams/topology.ts';
import { messageOf, UserError } from '../api/errors.ts';
import { unrecordedCause } from '../api/handlers.ts';
import type { Service } from '../api/service.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import { Database, SqliteDatabase } from '../store/database.ts';
import { openRuntimeTables, type RuntimeTables } from '../store/store.ts';
import { readHistory } from './history.ts';
import { Replay } from './replay.ts';
import { swapTables } from './swap.ts';

export interface RebuildOptions extends Pick<Dependencies, 'service' | 'bus' | 'clock'> {
  /** The service's store, which nothing else may write meanwhile. */
  db: Database;
  /** Where to make the new tables before they are copied into the store. The file is removed afterwards. */
  scratchPath: string;
  /** The ids of events to leave out. */
  skip?: readonly string[] | undefined;
}

/** Gives how many events were handled again. If it throws or is interrupted, the service's tables are as they were. */
export async function rebuild(options: RebuildOptions): Promise<number> {
  const { service, db, scratchPath } = options;
  assertRebuildable(service);
  try {
    const live = openRuntimeTables(db, service);
    if (Number.isFinite(live.inbox.forgotten)) {
      const until = new Date(live.inbox.forgotten).toISOString();
      throw new Error(
        `its history is incomplete, as events up to ${until} have been pruned. A longer --retention keeps more`,
      );
    }
    const cause = live.metadata.get('unrecorded');
    if (cause)
      throw new Error(`its history is incomplete, as ${cause} has run on its store, and no stream records that`);
    const handled = await fillScratch(options, live);
    swapTables(db, service, scratchPath);
    return handled;
  } catch (error) {
    throw refusal(service, messageOf(error).replace(/\.$/, ''));
  } finally {
    rmSync(scratchPath, { force: true });
  }
}

/** Throws if a handler can change the tables with no event in any stream to show for it. */
export function assertRebuildable(service: Service): void {
  const [cause] = service.handlers.flatMap((handler) => unrecordedCause(handler) ?? []);
  if (cause)
    throw refusal(service, `its history is incomplete, as ${cause} can change its tables, and no stream records that`);
}

const refusal = ({ name, replacement }: Service, reason: string) =>
  new UserError(`${replacement?.name ?? name} cannot be rebuilt: ${reason}. Its tables are unchanged.`);

async function fillScratch(options: RebuildOptions, live: RuntimeTables): Promise<number> {
  const { service, bus, clock, db, scratchPath, skip = [] } = options;
  const scratch = openScratch(scratchPath);
  try {
    const replay = new Replay(options, live, scratch, skip);
    // The inbox also has the events of handlers that have since been removed.
    const heard = service.handlers.flatMap((handler) => ('event' in handler ? handler.event.type : []));
    const subjects = [
      ...heard,
      // The positions of gates' answers have a prefix, and those events never enter the inbox.
      ...live.metadata.named('position ').filter((name) => !name.startsWith('of answers ')),
      replaySubject(service.name),
    ];
    scratch.write(() => replay.begin());
    for await (const page of readHistory(bus, clock, service.name, subjects)) {
      // One transaction on the store too, as each lookup would otherwise take and release a file lock.
      db.connection.transaction(() => scratch.write(() => replay.take(page)))();
    }
    scratch.write(() => replay.passTime());
    // A gap comes first, as it may be why a handler failed.
    const [known, found] = [live.inbox.size, replay.store.inbox.size];
    if (found < known) {
      throw new Error(
        `its history is incomplete, as the streams lack ${known - found} of the ${known} events that it has handled. ` +
          'They have been pruned, or the broker has lost them. After a loss or a restore, the services publish their own events again once they run, but events from outside are gone',
      );
    }
    if (replay.failure !== undefined) throw new Error(replay.failure);
    return replay.handled;
  } finally {
    scratch.close();
  }
}

/** It is thrown away after any interruption, so it needs no syncing. */
function openScratch(path: string): Database {
  rmSync(path, { force: true });
  writeFileSync(path, '', { mode: 0o600 });
  const connection = new SqliteDatabase(path);
  connection.pragma('synchronous = OFF');
  connection.pragma('journal_mode = MEMORY');
  connection.pragma('cache_size = -64000');
  return new Database(connection);
}
