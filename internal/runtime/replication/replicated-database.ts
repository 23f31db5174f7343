import type Sqlite from 'better-sqlite3';
import { type CheckpointMode, Database, SqliteDatabase, StoreFault } from '../store/database.ts';
import { CHECKPOINT_FRAMES, FileDatabase } from '../store/files.ts';
import { WalReader } from './wal-reader.ts';

const SNAPSHOT_POLL_MS = 200;
const CURRENT_POLL_MS = 2;

/** The writer of the changelog, as the store sees it. */
export interface Replicator {
  /** Why the store may no longer be written, if it may not. */
  readonly ended: string | undefined;
  /** Whether the changelog has every commit so far. */
  readonly isCurrent: boolean;
  onWritten(): void;
  /** With `TRUNCATE`, unused bytes of the store's file are about to be overwritten. */
  beforeCheckpoint(mode: CheckpointMode): void;
  /** The store's file has every commit so far. */
  afterCheckpoint(): void;
  /** Replaces all that the changelog holds with a new snapshot. Gives a check for whether that is done. */
  discardHistory(): () => boolean;
}

interface ReadTransaction {
  begin(): void;
  end(): void;
}

/** While one is open, SQLite checkpoints no later commit, and does not start again a log that it reads. */
function readTransactionOn(db: Database): ReadTransaction {
  const { connection } = db;
  const begin = connection.prepare('BEGIN');
  const read = connection.prepare('PRAGMA schema_version');
  const end = connection.prepare('COMMIT');
  return {
    begin: () => void db.scoped(() => begin.run() && read.get()),
    end: () => void db.scoped(() => connection.inTransaction && end.run()),
  };
}

/**
 * The active copy's store. Its log is checkpointed only when the changelog has all of it, so the file itself never holds
 * a commit that the other copies cannot get. Deleting the log therefore takes back whatever was not replicated. The open
 * transaction of `replicated` holds any other program, such as `sqlite3`, to the same rule.
 */
export class ReplicatedDatabase extends FileDatabase {
  readonly log: WalReader;
  /** A second connection, which does not see a commit until the changelog has it. */
  readonly replicated: Database;
  replicator: Replicator | undefined;
  readonly #view: ReadTransaction;
  readonly #guard: ReadTransaction;
  #wantsCheckpoint = false;

  constructor(connection: Sqlite.Database) {
    super(connection, 0);
    const pageCount = Number(connection.pragma('page_count', { simple: true }));
    this.replicated = new Database(new SqliteDatabase(connection.name, { readonly: true }));
    this.#view = readTransactionOn(this.replicated);
    this.#guard = readTransactionOn(this);
    this.#view.begin();
    this.log = new WalReader(connection.name, Number(connection.pragma('page_size', { simple: true })), pageCount);
  }

  override write<T>(change: () => T): T {
    if (this.replicator?.ended) throw new StoreFault(this.replicator.ended);
    try {
      return super.write(change);
    } finally {
      this.replicator?.onWritten();
    }
  }

  /** The changelog has every commit so far. */
  noteCurrent(): void {
    this.#renewView();
    if (this.#wantsCheckpoint || this.log.backlog >= CHECKPOINT_FRAMES) this.foldLog();
  }

  override foldLog(): void {
    this.#wantsCheckpoint = !this.replicator?.isCurrent;
    if (!this.#wantsCheckpoint && this.log.backlog > 0) super.foldLog();
  }

  override checkpoint(mode: CheckpointMode): void {
    this.replicator?.beforeCheckpoint(mode);
    if (mode === 'TRUNCATE') this.#truncateLog();
    else super.checkpoint(mode);
    this.#renewView();
    if (this.log.backlog === 0) this.replicator?.afterCheckpoint();
  }

  /** The main connection reads meanwhile, so that no other program can checkpoint a commit and start the log again. */
  #renewView(): void {
    if (this.connection.inTransaction) return;
    try {
      this.#guard.begin();
      if (!this.replicator?.isCurrent) return;
      this.#view.end();
      this.#view.begin();
    } finally {
      this.#guard.end();
    }
    this.log.noteCheckpoint();
  }

  /** This needs every reader gone, so it can only notice afterwards that another program has committed meanwhile. */
  #truncateLog(): void {
    const version = () => this.connection.pragma('data_version', { simple: true });
    const before = version();
    if (!this.replicator?.isCurrent) return;
    this.#view.end();
    try {
      super.checkpoint('TRUNCATE');
    } finally {
      this.#view.begin();
      this.log.hasLostTrack ||= version() !== before;
    }
  }

  /** The changelog and the standbys hold the deleted rows too, until a snapshot has replaced them. */
  override *wipe(): Generator<number> {
    yield* this.#untilCurrent();
    for (const rest of super.wipe()) {
      yield rest;
      yield* this.#untilCurrent();
    }
    const isDone = this.replicator?.discardHistory();
    while (isDone && !isDone()) yield SNAPSHOT_POLL_MS;
  }

  /** Each step of a wipe begins with a checkpoint. */
  *#untilCurrent(): Generator<number> {
    while (!this.replicator?.isCurrent) yield CURRENT_POLL_MS;
  }

  /** SQLite checkpoints when its last connection closes, unless that one is read-only. */
  override close(): void {
    const connections = [() => super.close(), () => this.replicated.close()];
    for (const close of this.replicator?.isCurrent ? connections.reverse() : connections) close();
    this.log.close();
  }
}
