import { createHash, randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import type { Database } from '../../runtime/store/database.ts';
import { openDurable, peek, storePath } from '../../runtime/store/files.ts';
import { migrate } from '../../runtime/store/migrations.ts';
import {
  accessRecordPath,
  createAccessRecord,
  isMarkedAsRequiringKeys,
  recordAccess,
  recordedRevocations,
} from './access-record.ts';

export const KEY_STORE = 'keys';

const migrations = [
  `CREATE TABLE keys (
     id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, owner_id TEXT, created TEXT NOT NULL, revoked TEXT)`,
];

export interface Key {
  /** The start of the key, which is enough to name it and not enough to use it. */
  id: string;
  /** Null for an operator's key. */
  ownerId: string | null;
  created: string;
  revoked: string | null;
}

/** All that is kept of a key. */
export interface StoredKey extends Omit<Key, 'revoked'> {
  hash: string;
}

/** Some or all of the keys and revocations. `required` is true if there are any. */
export interface KeyChanges {
  required: boolean;
  keys: StoredKey[];
  revoked: [id: string, time: string][];
}

export const NO_KEYS: KeyChanges = { required: false, keys: [], revoked: [] };

const COLUMNS = 'id, owner_id AS ownerId, created, revoked';
const ID_LENGTH = 12;

export const LOCKED_OUT =
  'Keys are required, and there is no valid one: they were revoked, or keys.db was lost or restored from before them. ' +
  'Run "quadrille keys add --operator" to get in again.';

/** A key is 256 random bits, so a fast hash is as safe as a slow one. */
export const hashOf = (key: string) => createHash('sha256').update(key).digest('hex');

/** The key itself is not stored, and cannot be shown again. */
export function newKey(ownerId: string | null): { key: string; stored: StoredKey } {
  const key = `qk_${randomBytes(32).toString('hex')}`;
  return {
    key,
    stored: { id: key.slice(0, ID_LENGTH), hash: hashOf(key), ownerId, created: new Date().toISOString() },
  };
}

// Revoked keys keep their rows. A store that replaces a lost one has no rows, so it is flagged in its `user_version`.
const storeRequiresKeys = (db: Database): boolean =>
  db.get('SELECT 1 FROM keys UNION ALL SELECT 1 FROM pragma_user_version WHERE user_version > 0') !== undefined;

/** Whether a key has ever been made in this folder. It makes no store. A keys.db that cannot be read counts as a yes. */
export function keysRequired(dataDir: string): boolean {
  if (isMarkedAsRequiringKeys(dataDir)) return true;
  try {
    const hasTable = (db: Database) => db.get("SELECT 1 FROM sqlite_schema WHERE name = 'keys'") !== undefined;
    return peek(storePath(dataDir, KEY_STORE), (db) => hasTable(db) && storeRequiresKeys(db)) ?? false;
  } catch {
    return true;
  }
}

/** Changes whenever the keys may have. It opens no file, so it works on a full disk too. */
export function keysVersion(dataDir: string): string {
  return [storePath(dataDir, KEY_STORE), accessRecordPath(dataDir)]
    .map((path) => statSync(path, { throwIfNoEntry: false }))
    .map((stats) => `${stats?.ino} ${stats?.size} ${stats?.mtimeMs}`)
    .join();
}

/** Opens the keys for one use. Nobody holds the file open, so it can be lost or replaced under a running gateway. */
export function withKeys<T>(dataDir: string, use: (keys: Keys) => T): T {
  const db = openDurable(storePath(dataDir, KEY_STORE));
  try {
    db.write(() => {
      migrate(db, 'keys', migrations);
      reconcile(db, dataDir);
    });
    return use(new Keys(db, dataDir));
  } finally {
    db.connection.close();
  }
}

/** Before keys.db is replaced: makes sure that the access record says all that can still be read from it. */
export function preserveAccess(dataDir: string): void {
  if (!keysRequired(dataDir)) return;
  createAccessRecord(dataDir);
  try {
    withKeys(dataDir, () => {});
  } catch {
    // A damaged keys.db is a reason to replace it, and must not prevent that.
  }
}

/** The store and the access record each learn from the other that keys are required, and which are revoked. */
function reconcile(db: Database, dataDir: string): void {
  if (!storeRequiresKeys(db)) {
    if (!isMarkedAsRequiringKeys(dataDir)) return;
    db.connection.pragma('user_version = 1');
  }
  createAccessRecord(dataDir);
  const recorded = recordedRevocations(dataDir);
  for (const [id, time] of recorded) db.run('UPDATE keys SET revoked = ? WHERE id = ? AND revoked IS NULL', time, id);
  const stored = db.all<{ id: string; revoked: string }>('SELECT id, revoked FROM keys WHERE revoked NOT NULL');
  recordAccess(
    dataDir,
    'revoked',
    stored.filter(({ id }) => !recorded.has(id)).map(({ id, revoked }) => [id, revoked]),
  );
}

/** API keys, in a file that the CLI writes and the gateway reads. */
class Keys {
  readonly #db: Database;
  readonly #dataDir: string;

  constructor(db: Database, dataDir: string) {
    this.#db = db;
    this.#dataDir = dataDir;
  }

  list(): Key[] {
    return this.#db.all(`SELECT ${COLUMNS} FROM keys ORDER BY created`);
  }

  content(): KeyChanges {
    const { required } = this;
    const keys = this.#db.all<StoredKey>('SELECT id, hash, owner_id AS ownerId, created FROM keys ORDER BY created');
    return { required, keys, revoked: required ? [...recordedRevocations(this.#dataDir)] : [] };
  }

  /** Keys only grow and revocations are final, so changes may come in any order, and more than once. */
  merge({ required, keys, revoked }: KeyChanges): void {
    if (!required) return;
    const dataDir = this.#dataDir;
    createAccessRecord(dataDir);
    const recorded = recordedRevocations(dataDir);
    const stored = new Set(this.list().map(({ id }) => id));
    const added = keys.filter(({ id }) => !stored.has(id));
    recordAccess(
      dataDir,
      'revoked',
      revoked.filter(([id]) => !recorded.has(id)),
    );
    this.#db.write(() => {
      for (const { id, hash, ownerId, created } of added) {
        this.#db.run('INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?, NULL)', id, hash, ownerId, created);
      }
      reconcile(this.#db, dataDir);
    });
    recordAccess(
      dataDir,
      'added',
      added.map(({ id, created }) => [id, created]),
    );
  }

  /** Those that are not revoked, by their hashes. */
  valid(): Map<string, Key> {
    const rows = this.#db.all<Key & { hash: string }>(`SELECT hash, ${COLUMNS} FROM keys WHERE revoked IS NULL`);
    return new Map(rows.map(({ hash, ...key }) => [hash, key]));
  }

  get required(): boolean {
    return storeRequiresKeys(this.#db);
  }
}
