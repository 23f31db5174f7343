import { createHash } from 'node:crypto';
import { messageOf, UserError } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import { type Database, StoreFault } from './database.ts';
import { pragmaIn, type SqlStatement, statementsIn, wordOf } from './sql.ts';

const TABLES = `
  CREATE TABLE IF NOT EXISTS migrations (part TEXT PRIMARY KEY, version INTEGER NOT NULL);
  CREATE TABLE IF NOT EXISTS runtime_migrations (
    part TEXT NOT NULL, number INTEGER NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (part, number)) WITHOUT ROWID`;

class OrphanedRows extends Error {}

const ORPHANS_ADVICE =
  'It has not been applied, so edit it: keep the rows that are referred to, or delete or update those that refer to them';

const RUNTIME = 'runtime';
const SERVICE = 'service';

/** A replacement's scripts are counted apart from those of the service that it replaces. */
export const partOf = ({ replacement }: Service): string => (replacement ? `replacement ${replacement.name}` : SERVICE);

/** The names, in capitals, of the tables that these scripts create, or rename another to. */
export const tablesMadeBy = (scripts: readonly string[]): string[] =>
  scripts.flatMap(statementsIn).flatMap(({ tokens }) => {
    const words = tokens.slice(0, 9).map(wordOf).join('\n');
    const made = /^(?:CREATE\n(?:VIRTUAL\n)?TABLE\n(?:IF\nNOT\nEXISTS\n)?|ALTER\nTABLE\n.+\nRENAME\nTO\n)(.+)/.exec(
      words,
    );
    return made?.[1] ?? [];
  });

/**
 * Inside a transaction: brings a service's own tables up to date. A replacement finds the tables of the service that it
 * replaces up to date, even in a new store. It may not alter them, or that service could not come back.
 */
export function migrateService(db: Database, service: Service): void {
  const { name, migrations = [], replacement } = service;
  if (!replacement) {
    migrate(db, SERVICE, migrations);
    return;
  }
  if (versionOf(db, SERVICE) < replacement.inherited.length) migrate(db, SERVICE, replacement.inherited);
  const inherited = tablesMadeBy(replacement.inherited);
  const definitions = () => db.all<{ name: string; sql: string }>("SELECT * FROM sqlite_schema WHERE type = 'table'");
  const advice = `This store also holds the tables of ${name}, which needs them unchanged to come back`;
  migrate(db, partOf(service), migrations, (script, run) => {
    const isOriginal = replacement.inherited.some((theirs) => checksumOf(theirs) === checksumOf(script));
    const before = isOriginal ? [] : definitions().filter((table) => inherited.includes(wordOf(table.name)));
    try {
      run();
    } catch (error) {
      if (!/already exists/.test(messageOf(error))) throw error;
      throw new Error(`${messageOf(error)}. ${advice}: use another name`);
    }
    const after = definitions();
    const changed = before.find(({ sql }) => !after.some((table) => table.sql === sql));
    if (changed) throw new Error(`${changed.name} would be changed. ${advice}: add a table of your own`);
  });
}

/** Runs a script's statements, and may refuse what they have done. */
type Guard = (script: string, run: () => void) => void;

/**
 * Inside a transaction: applies the scripts that this file has not had yet for that part of it, and refuses one that has
 * changed since it ran. Each script is applied whole or not at all. One that needs foreign keys off first commits all
 * that came before it.
 */
export function migrate(
  db: Database,
  part: string,
  scripts: readonly string[],
  guard: Guard = (_, run) => run(),
): void {
  const version = versionOf(db, part);
  if (version > scripts.length) {
    throw new UserError(
      `${db.connection.name} was written by a newer version (${part} format ${version}, and this one reads up to ` +
        `${scripts.length}). Run the newer version, or restore a backup from before the upgrade.`,
    );
  }
  for (const [index, script] of scripts.entries()) {
    if (index < version) recordChecksum(db, part, index + 1, script);
    else apply(db, part, index + 1, script, guard);
  }
}

/** How many scripts a store has had, for a connection that may only read. */
export function storedFormat(db: Database): [runtime: number, service: number] {
  const count = (part: string) =>
    db.get<{ version: number }>('SELECT version FROM migrations WHERE part = ?', part)?.version ?? 0;
  return db.get("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'") ? [count(RUNTIME), count(SERVICE)] : [0, 0];
}

function versionOf(db: Database, part: string): number {
  db.exec(TABLES);
  return db.get<{ version: number }>('SELECT version FROM migrations WHERE part = ?', part)?.version ?? 0;
}

/** A replacement may be a copy of the service that it replaces. A script that both have runs once. */
function hasRunForAnother(db: Database, part: string, script: string): boolean {
  const sql = 'SELECT part, count(*) AS runs FROM runtime_migrations WHERE checksum = ? AND part != ? GROUP BY part';
  const counts = db.all<{ part: string; runs: number }>(sql, checksumOf(script), RUNTIME);
  const own = counts.find((count) => count.part === part)?.runs ?? 0;
  return part !== RUNTIME && counts.some(({ runs }) => runs > own);
}

function apply(db: Database, part: string, number: number, script: string, guard: Guard): void {
  const statements = hasRunForAnother(db, part, script) ? [] : statementsIn(script);
  const run = () => {
    guard(script, () => {
      for (const statement of statements) execute(db, statement);
    });
    recordChecksum(db, part, number, script);
    db.run('INSERT OR REPLACE INTO migrations VALUES (?, ?)', part, number);
  };
  try {
    if (statements.some(turnsForeignKeysOff) || mayDropParent(db, statements)) {
      db.withoutForeignKeys(() => {
        run();
        checkForeignKeys(db);
      });
    } else {
      run();
    }
  } catch (error) {
    if (error instanceof StoreFault) throw error;
    const advice = error instanceof OrphanedRows ? `. ${ORPHANS_ADVICE}` : '';
    throw new Error(`${messageOf(error)}, in ${part} migration ${number}${advice}`);
  }
}

/** A script's own `BEGIN` and `COMMIT` are left out, as all of it is in a transaction already. */
function execute(db: Database, { text, tokens }: SqlStatement): void {
  const verb = wordOf(tokens[0]);
  if (verb === 'ROLLBACK' && !tokens.map(wordOf).includes('TO')) throw new Error('ROLLBACK is not allowed');
  if (!['BEGIN', 'COMMIT', 'END'].includes(verb)) db.exec(text);
}

function turnsForeignKeysOff({ tokens }: SqlStatement): boolean {
  const pragma = pragmaIn(tokens);
  return pragma?.name === 'FOREIGN_KEYS' && /^(OFF|NO|FALSE|0)$/.test(pragma.value ?? '');
}

/** With foreign keys on, dropping a table deletes the rows that refer to it, even if the script then makes it anew. */
function mayDropParent(db: Database, statements: SqlStatement[]): boolean {
  const starting = (words: RegExp) => statements.filter(({ tokens }) => words.test(tokens.slice(0, 2).join(' ')));
  if (starting(/^DROP TABLE$/i).length === 0) return false;
  const sql = `SELECT key."table" AS name FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS key`;
  const referenced = statements.flatMap(({ tokens }) =>
    tokens.filter((_, i) => wordOf(tokens[i - 1]) === 'REFERENCES'),
  );
  const parents = [...db.all<{ name: string }>(sql).map(({ name }) => name), ...referenced].map(wordOf);
  return starting(/^(DROP|ALTER) TABLE$/i).some(({ tokens }) => tokens.some((one) => parents.includes(wordOf(one))));
}

function checkForeignKeys(db: Database): void {
  const broken = db.get<{ table: string; parent: string }>('PRAGMA foreign_key_check');
  if (!broken) return;
  const { table, parent } = broken;
  throw new OrphanedRows(`rows of ${table} would refer to rows of ${parent} that do not exist`);
}

/** A store from before checksums were kept takes the first text that it sees for the one that ran. */
function recordChecksum(db: Database, part: string, number: number, script: string): void {
  const sql = 'SELECT checksum FROM runtime_migrations WHERE part = ? AND number = ?';
  const recorded = db.get<{ checksum: string }>(sql, part, number)?.checksum;
  if (recorded === undefined) {
    db.run('INSERT INTO runtime_migrations VALUES (?, ?, ?)', part, number, checksumOf(script));
  } else if (recorded !== checksumOf(script)) {
    const beginning = script.trim().replace(/\s+/g, ' ').slice(0, 60);
    throw new UserError(
      `${db.connection.name}: ${part} migration ${number} ("${beginning}") has been edited since it ran. ` +
        'Put its text back, and add the change as a new migration at the end.',
    );
  }
}

/** A simulation starts its services many thousands of times. */
const checksums = new Map<string, string>();

/** Layout, line endings and comments are no part of it. */
function checksumOf(script: string): string {
  let checksum = checksums.get(script);
  if (checksum === undefined) {
    const tokens = statementsIn(script.replace(/\r\n?/g, '\n')).map((statement) => statement.tokens);
    checksum = createHash('sha256').update(JSON.stringify(tokens)).digest('hex');
    checksums.set(script, checksum);
  }
  return checksum;
}
