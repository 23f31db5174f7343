import Sqlite from 'better-sqlite3';
import type { Db, Reader, SqlValue } from '../api/context.ts';
import { messageOf, Unavailable } from '../api/errors.ts';
import { Cursor } from './cursor.ts';
import { refuseControlStatement, statementsIn, wordOf } from './sql.ts';

export const SqliteDatabase: typeof Sqlite = Sqlite;

export const sqliteCode = (error: unknown): string => (error instanceof SqliteDatabase.SqliteError ? error.code : '');

/** The fault of the disk or of the file, and not of a handler. */
export class StoreFault extends Unavailable {}

/** `CORRUPT_VTAB` is left out, as wrong use of a full-text table causes it. */
export const isDamage = (error: unknown): boolean => /^SQLITE_(CORRUPT(?!_VTAB)|NOTADB)/.test(sqliteCode(error));

export const describeDamage = (path: string, detail: string): string =>
  `${path} is damaged (${detail}). Stop Quadrille, and restore the latest backup with "quadrille restore"`;

const isDiskError = (error: unknown) => /^SQLITE_(FULL|IOERR|BUSY|NOMEM|READONLY|CANTOPEN)/.test(sqliteCode(error));

export type CheckpointMode = 'PASSIVE' | 'TRUNCATE';

/** Far more than a service has, unless it builds its SQL from values. */
const MAX_STATEMENTS = 1000;
const MAX_ROWID = 2n ** 63n - 1n;

/**
 * One SQLite connection, with prepared statements kept and transactions that can also undo changes in memory. Trouble
 * with the disk or the file is thrown as a `StoreFault`.
 */
export class Database implements Db {
  readonly connection: Sqlite.Database;
  /** For code that runs outside a transaction, and so must not write. */
  readonly reader: Reader = {
    get: <Row>(sql: string, ...values: SqlValue[]) => this.get<Row>(this.#readOnly(sql), ...values),
    all: <Row>(sql: string, ...values: SqlValue[]) => this.all<Row>(this.#readOnly(sql), ...values),
    each: <Row>(sql: string, ...values: SqlValue[]) => this.each<Row>(this.#readOnly(sql), ...values),
  };
  readonly #statements = new Map<string, Sqlite.Statement<SqlValue[]>>();
  readonly #cursors = new Set<Cursor<unknown>>();
  readonly #undo: (() => void)[] = [];
  readonly #beforeCommit = new Set<() => void>();
  #damage: string | undefined;
  #writeFault: string | undefined;
  #writing = false;
  /** What ended the transaction early. A handler may catch it, but nothing runs until `write` has rolled back. */
  #abortedBy: unknown;

  constructor(connection: Sqlite.Database) {
    this.connection = connection;
  }

  /** That the file is damaged, which stays so; or else why the latest transaction could not be written. */
  get fault(): string | undefined {
    return this.#damage ?? this.#writeFault;
  }

  get isDamaged(): boolean {
    return this.#damage !== undefined;
  }

  /** How many rows this connection has changed since it was opened. */
  get changes(): number {
    return this.get<{ n: number }>('SELECT total_changes() AS n')?.n ?? 0;
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    try {
      return this.#ready(sql).get(...values) as Row | undefined;
    } catch (error) {
      throw this.#translate(error, sql);
    }
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    try {
      return this.#ready(sql).all(...values) as Row[];
    } catch (error) {
      throw this.#translate(error, sql);
    }
  }

  /** Gives the rows as they are now, whatever is written meanwhile, and never holds the connection across an `await`. */
  each<Row>(sql: string, ...values: SqlValue[]): Iterable<Row> {
    try {
      const statement = this.#ready(sql);
      if (!statement.readonly) return (statement.all(...values) as Row[]).values();
      if (this.#cursors.size === 0) queueMicrotask(this.#bufferCursors);
      return new Cursor(statement.iterate(...values) as Iterator<Row>, this.#cursors, this.#translate);
    } catch (error) {
      throw this.#translate(error, sql);
    }
  }

  run(sql: string, ...values: SqlValue[]): Sqlite.RunResult {
    try {
      this.#bufferCursors();
      return this.#ready(sql).run(...values);
    } catch (error) {
      throw this.#translate(error, sql);
    }
  }

  /** Runs any SQL, unchecked and unprepared. It is for the runtime and for migrations, and never for a handler. */
  exec(sql: string): void {
    try {
      this.#assertNotAborted();
      this.#bufferCursors();
      this.connection.exec(sql);
    } catch (error) {
      throw this.#translate(error);
    }
  }

  /** When this returns, the changes are synced to disk. When it throws, none of them was made. */
  write<T>(change: () => T): T {
    this.#writing = true;
    try {
      this.exec('BEGIN IMMEDIATE');
      const changesBefore = this.#writeFault && this.changes;
      const result = this.scoped(change);
      this.#commit();
      // A transaction that wrote nothing succeeds on a full disk too.
      if (this.#writeFault && this.changes !== changesBefore) this.#writeFault = undefined;
      return result;
    } catch (error) {
      const translated = this.#translate(error);
      const cause = this.#abortedBy instanceof StoreFault ? this.#abortedBy : translated;
      this.#rollBack();
      throw cause;
    } finally {
      this.#beforeCommit.clear();
      this.#writing = false;
      this.#abortedBy = undefined;
    }
  }

  /** Runs one handler, and closes the cursors that it leaves open. Throws if its SQL has ended the transaction. */
  scoped<T>(handle: () => T): T {
    this.#bufferCursors();
    try {
      const result = handle();
      if (result instanceof Promise) this.#bufferCursors();
      this.#assertNotAborted();
      return result;
    } finally {
      if (this.#cursors.size > 0) for (const cursor of this.#cursors) cursor.expire();
    }
  }

  /**
   * Inside `write`: if the change throws, it alone is taken back, and `recover` is called. An error that has ended the
   * whole transaction is thrown on instead.
   */
  isolate(change: () => void, recover: (error: unknown) => void): void {
    const undoable = this.#undo.length;
    this.exec('SAVEPOINT isolated');
    try {
      this.scoped(change);
    } catch (error) {
      this.exec('ROLLBACK TO isolated');
      this.#undoBackTo(undoable);
      recover(error);
    }
    this.exec('RELEASE isolated');
  }

  /**
   * Inside `write`: commits what came before, then makes the change in a transaction of its own with foreign keys off.
   * SQLite can switch them only between transactions.
   */
  withoutForeignKeys(change: () => void): void {
    this.#commit();
    try {
      this.exec('PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE');
      change();
      this.#commit();
    } finally {
      if (this.connection.inTransaction) this.#rollBack();
      this.connection.pragma('foreign_keys = ON');
    }
    this.exec('BEGIN IMMEDIATE');
  }

  /** Checkpoints the write-ahead log now. SQLite would otherwise do it during a commit, while a caller waits. */
  foldLog(): void {
    try {
      this.checkpoint('PASSIVE');
    } catch (error) {
      if (!(error instanceof StoreFault)) throw error;
    }
  }

  checkpoint(mode: CheckpointMode): void {
    this.exec(`PRAGMA wal_checkpoint(${mode})`);
  }

  /** Overwrites what deleted rows have left on disk, in steps. Each value is how long to rest before the next. */
  wipe(): Iterable<number> {
    return [];
  }

  /** Inside `write`: calls `save` as the transaction's last step, once however often it is asked for. */
  beforeCommit(save: () => void): void {
    this.#beforeCommit.add(save);
  }

  onRollback(undo: () => void): void {
    this.#undo.push(undo);
  }

  noteDamage(detail: string): void {
    this.#damage ??= describeDamage(this.connection.name, detail);
  }

  close(): void {
    for (const cursor of this.#cursors) cursor.expire();
    this.connection.close();
  }

  /** Records what an error from SQLite means for the store and for the transaction, and gives the error to throw. */
  readonly #translate = (thrown: unknown, sql?: string): unknown => {
    if (!sqliteCode(thrown)) return thrown;
    const exhausted = sql && sqliteCode(thrown) === 'SQLITE_FULL' && this.#tableWithoutIds(sql);
    const error = exhausted ? new Error(`${exhausted} has used the largest id that AUTOINCREMENT can give`) : thrown;
    let fault: StoreFault | undefined;
    if (isDamage(error)) {
      this.noteDamage(messageOf(error));
      fault = new StoreFault(this.#damage);
    } else if (isDiskError(error)) {
      fault = new StoreFault(`the store cannot be ${this.#writing ? 'written' : 'used'}: ${messageOf(error)}`);
      if (this.#writing) this.#writeFault = fault.message;
    }
    // `OR ROLLBACK` and `RAISE(ROLLBACK)` end the transaction, and each later statement would commit by itself.
    if (this.#writing && (fault || !this.connection.inTransaction)) this.#abortedBy ??= fault ?? error;
    return fault ?? error;
  };

  /** The table in this statement whose AUTOINCREMENT is exhausted, which SQLite reports as it does a full disk. */
  #tableWithoutIds(sql: string): string | undefined {
    const words = statementsIn(sql)[0]?.tokens.map(wordOf);
    try {
      const exhausted = this.connection.prepare<[], string>(
        `SELECT name FROM sqlite_sequence WHERE seq = ${MAX_ROWID}`,
      );
      return exhausted
        .pluck()
        .all()
        .find((name) => words?.includes(wordOf(name)));
    } catch {
      return undefined; // No table has AUTOINCREMENT.
    }
  }

  #assertNotAborted(): void {
    if (this.#abortedBy) throw this.#abortedBy;
  }

  readonly #bufferCursors = (): void => {
    if (this.#cursors.size > 0) for (const cursor of this.#cursors) cursor.buffer();
  };

  #commit(): void {
    for (const save of this.#beforeCommit) save();
    this.exec('COMMIT');
    this.#undo.length = 0;
  }

  #rollBack(): void {
    for (const cursor of this.#cursors) cursor.expire();
    if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
    this.#abortedBy = undefined;
    this.#undoBackTo(0);
  }

  #undoBackTo(length: number): void {
    const failures: unknown[] = [];
    for (const undo of this.#undo.splice(length).reverse()) {
      try {
        undo();
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw new AggregateError(failures, 'onRollback failed');
  }

  #readOnly(sql: string): string {
    try {
      if (this.#prepared(sql).readonly) return sql;
    } catch (error) {
      throw this.#translate(error);
    }
    throw new Error('only a command or a synchronous handler may write');
  }

  /** The statement, with no cursor in its way. */
  #ready(sql: string): Sqlite.Statement<SqlValue[]> {
    this.#assertNotAborted();
    const statement = this.#prepared(sql);
    if (this.#cursors.size > 0 && (statement.busy || !statement.readonly)) this.#bufferCursors();
    return statement;
  }

  #prepared(sql: string): Sqlite.Statement<SqlValue[]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      refuseControlStatement(sql);
      statement = this.connection.prepare<SqlValue[]>(sql);
      if (this.#statements.size === MAX_STATEMENTS) this.#statements.clear();
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
