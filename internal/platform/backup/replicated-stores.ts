// What a backup takes from the broker under failover: which stores are replicated, and the API keys.
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { Changelog } from '../../runtime/replication/changelog.ts';
import { readCopies } from '../../runtime/replication/copies.ts';
import { storePath } from '../../runtime/store/files.ts';
import { activeMembers, type Membership } from '../../runtime/store/membership.ts';
import { INSTALLATION_FILE } from '../data/data-folder.ts';
import { isReplicated } from '../data/store-checks.ts';
import { KEY_STORE } from '../keys/keys.ts';
import { mergeSharedKeys } from '../keys/shared-keys.ts';
import type { Folders } from './folders.ts';

/** The members whose changelog is their store, or will be again once the broker has it back. */
export async function replicatedMembers(bus: Bus, membership: Membership, folders: Folders): Promise<string[]> {
  const copies = await readCopies(bus);
  const replicated: string[] = [];
  for (const [name] of activeMembers(membership)) {
    const { head } = await new Changelog(bus, name).state();
    const hasCopy =
      isReplicated(storePath(folders.of(name), name)) ||
      copies.some(({ service, role }) => service === name && role !== 'stopped');
    if (head ? head.end !== 'closed' : hasCopy) replicated.push(name);
  }
  return replicated;
}

/** With the wrong NATS_URL, the backup would be of another system than the folder's. */
export function refuseOtherInstallation(folders: Folders, installation: string): void {
  for (const folder of folders.all) {
    const path = join(folder, INSTALLATION_FILE);
    if (!existsSync(path) || readFileSync(path, 'utf8') === installation) continue;
    throw new UserError(`${folder} belongs to another installation than this broker. Check --data and NATS_URL.`);
  }
}

/** Adds the broker's keys and revocations to the backup's keys.db, which it makes if need be. */
export async function addSharedKeys(bus: Bus, draft: string): Promise<void> {
  // In a folder of its own, as the access record that this writes is no part of a backup.
  const scratch = mkdtempSync(join(draft, 'keys-'));
  const [path, merged] = [storePath(draft, KEY_STORE), storePath(scratch, KEY_STORE)];
  if (existsSync(path)) renameSync(path, merged);
  await mergeSharedKeys(bus, scratch);
  renameSync(merged, path);
  rmSync(scratch, { recursive: true });
}
