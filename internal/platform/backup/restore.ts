import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, rmdir, writeFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { UserError } from '../../runtime/api/errors.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { failoverSettings } from '../../runtime/replication/stream-settings.ts';
import { lock, storePath } from '../../runtime/store/files.ts';
import type { AppSettings } from '../app/application.ts';
import { assertOwner, claimFolder } from '../app/folder-owner.ts';
import { print } from '../config/terminal.ts';
import {
  brokerFolder,
  brokerUrlFile,
  INSTALLATION_FILE,
  restoringFolder,
  supervisorLock,
} from '../data/data-folder.ts';
import { storesIn } from '../data/store-checks.ts';
import { unmarkRestoring } from '../data/unfinished-restore.ts';
import { withDirectory } from '../data/with-directory.ts';
import type { Directory } from '../inspect/directory.ts';
import { createAccessRecord, recordAccess } from '../keys/access-record.ts';
import { appendToKeyLog, readKeyLog } from '../keys/key-log.ts';
import { KEY_STORE, keysRequired, LOCKED_OUT, NO_KEYS, preserveAccess, withKeys } from '../keys/keys.ts';
import { stopSharingKeys } from '../keys/shared-keys.ts';
import { explainAs, Folders, sync } from './folders.ts';
import { type Manifest, readManifest } from './manifest.ts';
import { restoreChangelogs } from './restore-changelogs.ts';
import { ensureRegistry, type Replaced, type Restored, replaceOnBroker, surveyBroker } from './shared-broker.ts';
import { stageStores } from './staging.ts';

interface RestoreOptions {
  store?: string[];
  force?: boolean;
  clearBroker?: boolean;
}

/** Every check and every copy comes before the first change to what is there. */
export async function restore(src: string, options: RestoreOptions, settings: AppSettings): Promise<void> {
  const manifest = readManifest(src);
  assertOwner(src, manifest.application ?? settings.defaultApp.name, settings);
  const mayClear = options.clearBroker ?? false;
  if (mayClear && !settings.natsUrl) throw new UserError('--clear-broker needs NATS_URL.');
  const intoChangelogs = settings.failover && settings.natsUrl;
  if (intoChangelogs && options.store)
    throw new UserError('--store is not for a restore with --failover, which writes to the broker.');
  if (intoChangelogs && resolve(settings.data) === resolve(src)) throw intoItself();
  const done = intoChangelogs
    ? withDirectory(settings, (directory, bus) =>
        restoreChangelogs(src, manifest, { directory, bus, settings, mayClear }, (keys) => report(manifest, keys)),
      )
    : restoreFolders(src, manifest, options, settings);
  await done.catch(explainAs('The restore did not finish'));
}

const intoItself = () => new UserError('A backup cannot be restored into itself. Check --data.');

async function restoreFolders(src: string, manifest: Manifest, options: RestoreOptions, settings: AppSettings) {
  const folders = new Folders(settings, options.store);
  const names = manifest.stores.map(({ name }) => name);
  const unknown = folders.named.find((name) => !names.includes(name));
  if (unknown) throw new UserError(`The backup has no store for ${unknown}. It has: ${names.join(', ')}.`);
  const targets = [...new Set(names.map((name) => folders.of(name)))];
  if (targets.includes(resolve(src))) throw intoItself();

  const unlocks: (() => void)[] = [];
  try {
    for (const folder of targets) {
      const stores = new Set([...storesIn(folder), ...names.filter((name) => folders.of(name) === folder)]);
      const storePaths = [...stores].map((name) => storePath(folder, name));
      for (const path of [supervisorLock(folder), brokerFolder(folder), ...storePaths]) {
        unlocks.push(lock(path, `Quadrille is running on ${folder}. Stop it first.`));
      }
      // A crash or a copy may have left an address, which the lock above would make look like that of a running broker.
      await rm(brokerUrlFile(folder), { force: true });
    }
    const occupied = targets.filter((folder) => dataIn(folder).length > 0);
    const lacking = occupied.flatMap((folder) =>
      storesIn(folder).flatMap((name) => (names.includes(name) ? [] : storePath(folder, name))),
    );
    const warning = lacking.length > 0 ? `The backup has nothing to replace ${lacking.join(', ')}.` : '';
    if (occupied.length > 0 && !options.force) {
      throw new UserError(
        `${occupied[0]} already holds data. Choose another --data, or set it aside with --force. ${warning}`.trim(),
      );
    }
    const services = names.filter((name) => name !== KEY_STORE);
    const survey = (directory: Directory) => surveyBroker(directory, settings, services, options.clearBroker ?? false);
    const replaced = settings.natsUrl ? await withDirectory(settings, survey) : undefined;
    const restored = await stage(src, manifest, folders, targets);
    if (warning) print(warning);
    if (replaced) await withDirectory(settings, (_, bus) => clearBroker(bus, replaced, restored, folders, settings));
    for (const folder of occupied) preserveAccess(folder);
    for (const folder of occupied) await setAside(folder);
    for (const folder of targets) await moveIn(folder);
    for (const folder of targets) claimFolder(folder, settings.app);
    stopSharingKeys(folders.of(KEY_STORE));
    // Only now may a service start, in any of the folders.
    for (const folder of targets) await rmdir(restoringFolder(folder)).then(() => sync(folder));
    report(manifest, folders.of(KEY_STORE));
  } finally {
    for (const unlock of unlocks) unlock();
  }
}

/** The folder takes over the broker's revocations, and the copies of a system that had failover learn of the restore. */
async function clearBroker(
  bus: NatsBus,
  replaced: Replaced,
  restored: Restored,
  folders: Folders,
  settings: AppSettings,
) {
  const log = await readKeyLog(bus);
  const keysFolder = folders.of(KEY_STORE);
  if (log.required) {
    await mkdir(keysFolder, { recursive: true, mode: 0o700 });
    createAccessRecord(keysFolder);
    recordAccess(keysFolder, 'revoked', [...log.revoked]);
  }
  if (log.isOpen) await appendToKeyLog(bus, NO_KEYS, 'off');
  if (replaced.replicated.length > 0) {
    await ensureRegistry(bus, failoverSettings(bus, restored.membership.settings, settings));
  }
  await replaceOnBroker(bus, replaced, restored);
  await unmarkRestoring(bus);
}

/** Opening the restored keys also applies the folder's access record to them. */
function report({ stores, time }: Manifest, keysFolder: string): void {
  print(`Restored ${stores.map(({ name }) => name).join(', ')} as of ${time}.`);
  if (!keysRequired(keysFolder))
    console.error('The backup has no API keys, so the gateway requires none until one is made.');
  else if (withKeys(keysFolder, (keys) => keys.valid().size === 0)) console.error(LOCKED_OUT);
}

/** The files beside a store that describe that very file. */
const COMPANIONS = ['-wal', '-shm', '-replica', '-loading'];

/** What a restore sets aside. That includes stores which the backup lacks, as they are ahead of those that it has. */
const dataIn = (folder: string): string[] =>
  [
    ...storesIn(folder).flatMap((name) => [...COMPANIONS, ''].map((suffix) => storePath(folder, name) + suffix)),
    join(folder, INSTALLATION_FILE),
    brokerFolder(folder),
  ].filter(existsSync);

/** Copies the backup into each `restoring` folder. */
async function stage(src: string, manifest: Manifest, folders: Folders, targets: string[]) {
  const { installation } = manifest;
  const fresh = targets.map(restoringFolder).filter((staging) => !existsSync(staging));
  try {
    for (const staging of targets.map(restoringFolder)) {
      await mkdir(staging, { recursive: true, mode: 0o700 });
      for (const leftOver of await readdir(staging)) await rm(join(staging, leftOver));
      if (installation) await writeFile(join(staging, INSTALLATION_FILE), installation, { flush: true });
    }
    const restored = await stageStores(src, manifest, (name) => restoringFolder(folders.of(name)));
    await Promise.all(targets.map(sync));
    return restored;
  } catch (error) {
    // One that an earlier try has left still marks a folder as half restored.
    for (const staging of fresh) await rm(staging, { recursive: true, force: true });
    throw error;
  }
}

async function setAside(folder: string): Promise<void> {
  const paths = dataIn(folder);
  if (paths.length === 0) return;
  const aside = await mkdtemp(join(folder, `before-restore-${new Date().toISOString().slice(0, 10)}-`));
  for (const path of paths) await rename(path, join(aside, basename(path)));
  await sync(aside);
  print(`The data that was there is now in ${aside}.`);
}

async function moveIn(folder: string): Promise<void> {
  const staging = restoringFolder(folder);
  for (const file of await readdir(staging)) {
    // Those of a store that was deleted by hand would be taken for the new one's.
    for (const suffix of COMPANIONS) await rm(join(folder, file + suffix), { force: true });
    await rename(join(staging, file), join(folder, file));
  }
  await sync(folder);
}
