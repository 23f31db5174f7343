import { createHash, randomBytes } from 'node:crypto';
import type { Database } from '../runtime/store/database.ts';
import { openDurable, storePath } from '../runtime/store/files.ts';
import { migrate } from '../runtime/store/migrations.ts';

export const KEY_STORE = 'keys';

// Revoked keys keep their rows, which is how keys stay required once one has been made.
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

const KEYS = 'SELECT id, owner_id AS ownerId, created, revoked FROM keys';
const ID_LENGTH = 12;

// A key is 256 random bits, so a fast hash is as safe as a slow one.
const hashOf = (key: string) => createHash('sha256').update(key).digest('hex');

/** API keys, in a file that the CLI writes and the gateway reads. They never travel over NATS. */
export class Keys {
  readonly #db: Database;

  constructor(dataDir: string) {
    this.#db = openDurable(storePath(dataDir, KEY_STORE));
    this.#db.write(() => migrate(this.#db, 'keys', migrations));
  }

  /** Returns the key itself, which is not stored and cannot be shown again. */
  add(ownerId: string | null): string {
    const key = `qk_${randomBytes(32).toString('hex')}`;
    const sql = 'INSERT INTO keys VALUES (?, ?, ?, ?, NULL)';
    this.#db.run(sql, key.slice(0, ID_LENGTH), hashOf(key), ownerId, new Date().toISOString());
    return key;
  }

  list(): Key[] {
    return this.#db.all(`${KEYS} ORDER BY created`);
  }

  /** Takes a key or its id. False if there is no such key. */
  revoke(keyOrId: string): boolean {
    const sql = 'UPDATE keys SET revoked = coalesce(revoked, ?) WHERE id = ? OR hash = ?';
    return this.#db.run(sql, new Date().toISOString(), keyOrId, hashOf(keyOrId)).changes > 0;
  }

  find(key: string): Key | undefined {
    return this.#db.get(`${KEYS} WHERE hash = ? AND revoked IS NULL`, hashOf(key));
  }

  get everMade(): boolean {
    return this.#db.get('SELECT 1 FROM keys') !== undefined;
  }

  close(): void {
    this.#db.connection.close();
  }
}
