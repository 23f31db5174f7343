import { existsSync } from 'node:fs';
import { chmod, copyFile } from 'node:fs/promises';
import { UserError } from '../../runtime/api/errors.ts';
import { Database, SqliteDatabase } from '../../runtime/store/database.ts';
import { storePath } from '../../runtime/store/files.ts';
import { memberNamed, merge, NO_MEMBERSHIP, withMember } from '../../runtime/store/membership.ts';
import { metadataIn } from '../data/store-checks.ts';
import { sync } from './folders.ts';
import { type Manifest, sha256Of } from './manifest.ts';
import type { Restored } from './shared-broker.ts';

/**
 * Copies a backup's stores, each into its folder. Checksums are of the copies, so they cover the copying too. The copies
 * join `installation`, if that is given.
 */
export async function stageStores(
  src: string,
  manifest: Manifest,
  folderOf: (store: string) => string,
  installation?: string,
): Promise<Restored> {
  const restoredAt = Date.now();
  let membership = NO_MEMBERSHIP;
  for (const { name, sha256 } of manifest.stores) {
    const [from, to] = [storePath(src, name), storePath(folderOf(name), name)];
    if (!existsSync(from)) throw new UserError(`The backup is damaged: ${from} is missing.`);
    await copyFile(from, to);
    await chmod(to, 0o600);
    if ((await sha256Of(to)) !== sha256) throw new UserError(`The backup is damaged: ${from} has changed.`);
    const db = new Database(new SqliteDatabase(to));
    try {
      const metadata = metadataIn(db);
      // A store that was not restored would otherwise report this one as stale.
      metadata?.set('restoredAt', restoredAt);
      if (installation) metadata?.set('installation', installation);
      membership = merge(membership, metadata?.get('membership') ?? NO_MEMBERSHIP);
      const member = memberNamed(membership, name);
      if (member && member.storeId === metadata?.get('identity')?.storeId) {
        membership = withMember(membership, name, { ...member, restoredAt, epoch: metadata.get('epoch') ?? 0 });
      }
    } finally {
      db.close();
    }
    await sync(to);
  }
  return { installation: installation ?? manifest.installation, membership };
}
