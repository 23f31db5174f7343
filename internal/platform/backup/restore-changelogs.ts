// A restore under failover. It writes each store to a new changelog, and touches no copy's folder: each copy finds that
// the changelog overrules its store, and loads it.
import { existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { systemClock } from '../../runtime/api/clock.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { attempt } from '../../runtime/api/schema-input.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { takeSoleTerm } from '../../runtime/replication/sole-term.ts';
import { failoverSettings } from '../../runtime/replication/stream-settings.ts';
import { lock, openDurable, storePath } from '../../runtime/store/files.ts';
import { migrate } from '../../runtime/store/migrations.ts';
import type { AppSettings } from '../app/application.ts';
import { print } from '../config/terminal.ts';
import { markRestoring, unmarkRestoring } from '../data/unfinished-restore.ts';
import type { Directory } from '../inspect/directory.ts';
import { accessRecordPath, recordedRevocations } from '../keys/access-record.ts';
import { appendToKeyLog, contentOf, droppedFrom, readKeyLog } from '../keys/key-log.ts';
import { KEY_STORE, keysRequired, NO_KEYS, withKeys } from '../keys/keys.ts';
import { ensureKeysStream, hasOwnKeys } from '../keys/shared-keys.ts';
import { createLog } from '../telemetry/logger.ts';
import type { Manifest } from './manifest.ts';
import { ensureRegistry, replaceOnBroker, surveyBroker } from './shared-broker.ts';
import { stageStores } from './staging.ts';

interface Target {
  directory: Directory;
  bus: NatsBus;
  settings: AppSettings;
  /** Whether `--clear-broker` is given. */
  mayClear: boolean;
}

/** Runs `whenDone` on a folder that has the keys which now apply. */
export async function restoreChangelogs(
  src: string,
  manifest: Manifest,
  { directory, bus, settings, mayClear }: Target,
  whenDone: (keysFolder: string) => void,
): Promise<void> {
  const scratch = join(settings.data, 'restoring-changelogs');
  const unlock = lock(scratch, `Another restore is running on ${settings.data}.`);
  try {
    const names = manifest.stores.map(({ name }) => name).filter((name) => name !== KEY_STORE);
    const replaced = await surveyBroker(directory, settings, names, mayClear);
    await rm(scratch, { recursive: true, force: true });
    await mkdir(scratch, { mode: 0o700 });
    // The copies' folders belong to the broker's installation, which is a new one if they started empty after a loss.
    const { installation, membership } = await stageStores(src, manifest, () => scratch, replaced.installation);
    // A service that the backup lacks is ahead of the others, so its copies get an empty store.
    const lacking = replaced.replicated.filter((name) => !names.includes(name));
    for (const name of lacking) createEmptyStore(storePath(scratch, name));
    const keys = await mergedKeys(bus, scratch, settings.data);
    if (lacking.length > 0) print(`The backup has no store for ${lacking.join(', ')}, whose copies start empty.`);
    try {
      const streamSettings = failoverSettings(bus, membership.settings, settings);
      await ensureRegistry(bus, streamSettings);
      await markRestoring(bus, replaced.replicated);
      const required = keys.required && { requiresKeys: true as const };
      await replaceOnBroker(bus, replaced, { installation, membership: { ...membership, ...required } });
      await ensureKeysStream(bus, streamSettings);
      await appendToKeyLog(bus, keys, 'on');
      const written = [...names, ...lacking].map((name) => writeChangelog(bus, name, scratch, settings));
      await Promise.allSettled(written);
      await Promise.all(written);
      await unmarkRestoring(bus);
    } catch (error) {
      const reason = messageOf(error).replace(/\.$/, '');
      throw new UserError(`The restore did not finish: ${reason}. Run it again, with --clear-broker.`);
    }
    whenDone(scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true });
    unlock();
  }
}

function createEmptyStore(path: string): void {
  const db = openDurable(path);
  db.write(() => migrate(db, 'runtime', []));
  db.close();
}

/** The backup's keys and the broker's, with every revocation that either of them or the data folder knows of. */
async function mergedKeys(bus: NatsBus, scratch: string, dataDir: string) {
  const log = await readKeyLog(bus);
  const revoked = existsSync(accessRecordPath(dataDir)) ? [...recordedRevocations(dataDir)] : [];
  // Of a closed log's keys, those still count that the gateway without failover has kept.
  const own = log.isOpen || !hasOwnKeys(dataDir) ? [] : ownKeysIn(dataDir);
  return withKeys(scratch, (keys) => {
    keys.merge(contentOf(log));
    keys.merge({ ...NO_KEYS, required: log.required, keys: own.filter(({ id }) => log.keys.has(id)) });
    keys.merge(droppedFrom(log, keys.content()));
    keys.merge({ ...NO_KEYS, required: keysRequired(dataDir), revoked });
    return keys.content();
  });
}

/** A damaged keys.db must not prevent a restore. */
const ownKeysIn = (dataDir: string) => attempt(() => withKeys(dataDir, (keys) => keys.content().keys))?.value ?? [];

async function writeChangelog(bus: NatsBus, name: string, folder: string, policy: AppSettings): Promise<void> {
  // No copy can take over a changelog before its first snapshot ends, so this needs no lease.
  const heartbeat = { setBeating() {} };
  const [path, clock, log] = [storePath(folder, name), systemClock, createLog('error')];
  const term = await takeSoleTerm({ service: { name }, path, bus, clock, log, heartbeat, policy }, { promoted: true });
  await term.close();
}
