import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import type { Db, Reader, SqlValue } from '../context.ts';
import { messageOf, Unavailable } from '../errors.ts';

// Required, not imported: importing CommonJS makes Node start a WebAssembly parser, at a cost in memory and time.
export const SqliteDatabase: typeof Sqlite = createRequire(import.meta.url)('better-sqlite3');

export const sqliteCode = (error: unknown): string => (error instanceof SqliteDatabase.SqliteError ? error.code : '');

export class StoreFault extends Unavailable {}

/** The disk's fault, not a handler's. */
export const isStorageError = (error: unknown): boolean =>
  /^SQLITE_(FULL|IOERR|BUSY|NOMEM|READONLY|CANTOPEN|CORRUPT)/.test(sqliteCode(error));

/** One SQLite connection, with prepared statements kept and transactions that can also undo changes in memory. */
export class Database implements Db {
  readonly connection: Sqlite.Database;
  /** Why the latest transaction could not be written, if it could not. */
  fault: string | undefined;
  /** For code that runs outside a transaction, and so must not write. */
  readonly reader: Reader = {
    get: <Row>(sql: string, ...values: SqlValue[]) => this.get<Row>(this.#readOnly(sql), ...values),
    all: <Row>(sql: string, ...values: SqlValue[]) => this.all<Row>(this.#readOnly(sql), ...values),
    each: <Row>(sql: string, ...values: SqlValue[]) => this.each<Row>(this.#readOnly(sql), ...values),
  };
  readonly #statements = new Map<string, Sqlite.Statement<SqlValue[]>>();
  readonly #undo: (() => void)[] = [];

  constructor(connection: Sqlite.Database) {
    this.connection = connection;
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#prepared(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#prepared(sql).all(...values) as Row[];
  }

  each<Row>(sql: string, ...values: SqlValue[]): Iterable<Row> {
    return this.#prepared(sql).iterate(...values) as Iterable<Row>;
  }

  run(sql: string, ...values: SqlValue[]): Sqlite.RunResult {
    return this.#prepared(sql).run(...values);
  }

  /** When this returns, the changes are synced to disk. Trouble with the disk is thrown as a `StoreFault`. */
  write<T>(change: () => T): T {
    try {
      this.run('BEGIN IMMEDIATE');
      const changesBefore = this.fault && this.#changes;
      const result = change();
      this.run('COMMIT');
      this.#undo.length = 0;
      // A transaction that wrote nothing succeeds on a full disk too.
      if (this.fault && this.#changes !== changesBefore) this.fault = undefined;
      return result;
    } catch (error) {
      if (this.connection.inTransaction) this.run('ROLLBACK');
      this.#undoBackTo(0);
      if (!isStorageError(error)) throw error;
      this.fault = `the store cannot be written: ${messageOf(error)}`;
      throw new StoreFault(this.fault);
    }
  }

  /** Inside `write`: if the change throws, it alone is taken back. */
  isolate(change: () => void): void {
    const undoable = this.#undo.length;
    this.run('SAVEPOINT isolated');
    try {
      change();
    } catch (error) {
      if (this.connection.inTransaction) this.run('ROLLBACK TO isolated');
      this.#undoBackTo(undoable);
      throw error;
    } finally {
      if (this.connection.inTransaction) this.run('RELEASE isolated');
    }
  }

  /** Left to itself, SQLite folds its log into the file during some unlucky commit, while a booking waits. */
  foldLog(): void {
    try {
      this.get('PRAGMA wal_checkpoint(PASSIVE)');
    } catch (error) {
      if (!isStorageError(error)) throw error;
    }
  }

  onRollback(undo: () => void): void {
    this.#undo.push(undo);
  }

  get #changes(): number | undefined {
    return this.get<{ n: number }>('SELECT total_changes() AS n')?.n;
  }

  #undoBackTo(length: number): void {
    while (this.#undo.length > length) this.#undo.pop()?.();
  }

  #readOnly(sql: string): string {
    if (!this.#prepared(sql).readonly) throw new Error('only a command or a synchronous handler may write');
    return sql;
  }

  #prepared(sql: string): Sqlite.Statement<SqlValue[]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare<SqlValue[]>(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
