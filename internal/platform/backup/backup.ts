import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { mkdir, mkdtemp, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type Sqlite from 'better-sqlite3';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { Database, SqliteDatabase } from '../../runtime/store/database.ts';
import { storePath } from '../../runtime/store/files.ts';
import { activeMembers } from '../../runtime/store/membership.ts';
import { damageInChunks } from '../../runtime/store/outbox-chunks.ts';
import { readMembership } from '../../runtime/sync/registry.ts';
import { VERSION } from '../../runtime/version.ts';
import type { App, AppSettings } from '../app/application.ts';
import { print, printable } from '../config/terminal.ts';
import { INSTALLATION_FILE, refuseHalfRestored } from '../data/data-folder.ts';
import { isReplicated, metadataIn, storesIn } from '../data/store-checks.ts';
import { refuseWhileRestoring } from '../data/unfinished-restore.ts';
import { withDirectory } from '../data/with-directory.ts';
import { sentence } from '../inspect/words.ts';
import { KEY_STORE, preserveAccess } from '../keys/keys.ts';
import { stopSignal } from '../run/signals.ts';
import { ChangelogReader } from './changelog-reader.ts';
import { readCut } from './cut.ts';
import { explainAs, Folders, sync } from './folders.ts';
import { type Manifest, sha256Of, writeManifest } from './manifest.ts';
import { addSharedKeys, refuseOtherInstallation, replicatedMembers } from './replicated-stores.ts';
import { closeSnapshots, damagedStore, namingDamage, openSnapshots, type Snapshots } from './snapshots.ts';
import { type Present, type Registered, readRegistered, verifyStores } from './verify-stores.ts';

interface BackupOptions {
  store?: string[];
  without?: string[];
}

interface Job {
  draft: string;
  folders: Folders;
  registered: Registered;
  without: string[];
  app: App;
}

/** Writes into a temporary folder and renames it, so that `dest` never holds part of a backup. */
export async function backup(dest: string, options: BackupOptions, settings: AppSettings): Promise<void> {
  const interrupted = stopSignal().then(() => Promise.reject(new UserError('Interrupted. No backup was made.')));
  const target = resolve(dest);
  let draft: string | undefined;
  try {
    if (existsSync(target) && readdirSync(target).length > 0) {
      throw new UserError(`${dest} is not empty. A backup goes into a new folder.`);
    }
    await mkdir(dirname(target), { recursive: true });
    // Only its owner can enter a folder made this way, which matters: the stores hold webhook secrets.
    draft = await mkdtemp(`${target}.partial-`);
    const report = await Promise.race([fill(draft, options, settings), interrupted]);
    await sync(draft);
    await rename(draft, target);
    await sync(dirname(target));
    print(`${target} holds ${report}.`);
  } catch (error) {
    if (draft) rmSync(draft, { recursive: true, force: true });
    explainAs('No backup was made')(error);
  }
}

async function fill(draft: string, { store, without = [] }: BackupOptions, settings: AppSettings): Promise<string> {
  const folders = new Folders(settings, store);
  folders.all.forEach(refuseHalfRestored);
  // Read first, so that a store that is in use cannot be behind what the broker says of it.
  const registered = await readRegistered(settings);
  preserveAccess(folders.of(KEY_STORE));
  const job = { draft, folders, registered, without, app: settings.app };
  const hasReplicated = folders.all.some((folder) =>
    storesIn(folder).some((name) => isReplicated(storePath(folder, name))),
  );
  if ('claims' in registered && (hasReplicated || settings.failover)) {
    return withDirectory(settings, ({ bus }) => fillFromBroker({ ...job, registered }, bus));
  }
  const paths = findStores(folders);
  if ('unknown' in registered && (hasReplicated || (settings.failover && paths.length === 0))) {
    throw new UserError(
      sentence(`No backup was made, as replicated stores are read from the broker: ${registered.unknown}`),
    );
  }
  if (paths.length === 0) throw new UserError(`There are no stores in ${folders.all[0]}. Check --data.`);
  return write(job, await openSnapshots(paths), [], async () => findStores(folders).length > paths.length);
}

/** A replicated store comes from its changelog, and never from a copy's file. The others come from the folders. */
async function fillFromBroker(
  job: Job & { registered: Extract<Registered, { claims: unknown }> },
  bus: Bus,
): Promise<string> {
  const { draft, folders, registered, without } = job;
  await refuseWhileRestoring(bus);
  refuseOtherInstallation(folders, registered.installation);
  const replicated = await replicatedMembers(bus, registered.membership, folders);
  const paths = findStores(folders).filter((path) => !isReplicated(path) && !replicated.includes(nameOf(path)));
  const changelogs = replicated
    .filter((name) => !without.includes(name))
    .map((name) => new ChangelogReader(bus, name, storePath(draft, name)));
  const known = new Map(activeMembers(registered.membership));
  const hasNewMember = async () => activeMembers(await readMembership(bus)).some(([name]) => !known.has(name));
  const built = changelogs.map(({ path }) => path);
  return write(job, await readCut(bus, changelogs, paths), built, hasNewMember, bus);
}

/** Checks the stores, and completes the draft. `built` are those that it has already. With a bus, it adds the shared keys. */
async function write(
  job: Job,
  snapshots: Snapshots,
  built: string[],
  hasNewService: () => Promise<boolean>,
  bus?: Bus,
) {
  const { draft, folders, registered, without, app } = job;
  const { readers, time, heldMs } = snapshots;
  try {
    if (await hasNewService()) throw new UserError('A new service has just started. Try again.');
    const present = [
      ...readers.map((reader) => namingDamage(reader.name, () => identify(reader))),
      ...built.map((path) => inspect(path, `The changelog of ${nameOf(path)}`)),
    ];
    const unchecked = await verifyStores(app, registered, present, without);
    for (const reader of readers) await copy(reader, draft);
    if (bus) await addSharedKeys(bus, draft);
    const stores: Manifest['stores'] = [];
    for (const name of storesIn(draft).sort()) {
      await sync(storePath(draft, name));
      stores.push({ name, sha256: await sha256Of(storePath(draft, name)) });
    }
    const installation = present.find((one) => one.installation)?.installation ?? installationIn(folders);
    if (installation) await writeFile(join(draft, INSTALLATION_FILE), installation, { mode: 0o600, flush: true });
    await writeManifest(draft, {
      format: 1,
      version: VERSION,
      application: app.name,
      time: time.toISOString(),
      installation,
      stores,
    });
    if (unchecked)
      console.error(printable(sentence(`Could not check for services with a store elsewhere: ${unchecked}`)));
    const names = stores.map(({ name }) => name).join(', ');
    return `${names} as of ${time.toISOString()}. Writers waited for ${heldMs} ms`;
  } finally {
    closeSnapshots(snapshots);
  }
}

const nameOf = (path: string): string => basename(path, '.db');

/** Sorted by name, so that two backups take their locks in the same order and cannot deadlock. */
function findStores(folders: Folders): string[] {
  const found = new Map<string, string>();
  for (const folder of folders.all) {
    for (const name of storesIn(folder)) {
      const [path, twin] = [storePath(folder, name), found.get(name)];
      if (twin) throw new UserError(`Both ${twin} and ${path} exist. Move away the one that is not in use.`);
      found.set(name, path);
    }
  }
  const absent = folders.named.find((name) => !storesIn(folders.of(name)).includes(name));
  if (absent) throw new UserError(`There is no ${storePath(folders.of(absent), absent)}. Check --store.`);
  return [...found.keys()].sort().map((name) => found.get(name) as string);
}

function identify(reader: Sqlite.Database): Present {
  const metadata = metadataIn(new Database(reader));
  return {
    name: nameOf(reader.name),
    path: reader.name,
    storeId: metadata?.get('identity')?.storeId,
    epoch: metadata?.get('epoch'),
    restoredAt: metadata?.get('restoredAt'),
    installation: metadata?.get('installation'),
    membership: metadata?.get('membership'),
  };
}

function installationIn(folders: Folders): string | undefined {
  const path = folders.all.map((folder) => join(folder, INSTALLATION_FILE)).find(existsSync);
  return path && readFileSync(path, 'utf8');
}

async function copy(reader: Sqlite.Database, draft: string): Promise<void> {
  const path = storePath(draft, nameOf(reader.name));
  await writeFile(path, '', { mode: 0o600 });
  await reader.backup(path);
  // Until the snapshot ends, the service's write-ahead log can only grow.
  reader.close();
  inspect(path, reader.name);
}

/** Throws if a store of the draft is damaged. `source` is where it came from. */
function inspect(path: string, source: string): Present {
  const connection = new SqliteDatabase(path);
  try {
    const verdict = namingDamage(source, () => connection.pragma('quick_check(1)', { simple: true }));
    if (verdict !== 'ok') throw damagedStore(source, String(verdict));
    const damage = damageInChunks(new Database(connection));
    if (damage) throw damagedStore(source, damage);
    return { ...identify(connection), path: source };
  } finally {
    connection.close();
  }
}
