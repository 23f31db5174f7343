// Puts the tables of a scratch store in the place of a service's own, in one transaction.
import type { Service } from '../api/service.ts';
import type { Database } from '../store/database.ts';
import { partOf, tablesMadeBy } from '../store/migrations.ts';
import { statementsIn, wordOf } from '../store/sql.ts';

interface SchemaObject {
  type: 'table' | 'virtual' | 'shadow' | 'index' | 'trigger' | 'view';
  name: string;
  sql: string;
  withoutRowid: number | null;
}

const quoted = (name: string) => `"${name.replaceAll('"', '""')}"`;

/** A service's own, in the order in which they were made. */
const objectsIn = (db: Database, schema: 'main' | 'rebuilt'): SchemaObject[] =>
  db.all(`SELECT coalesce(list.type, object.type) AS type, object.name, sql, wr AS withoutRowid
          FROM ${schema}.sqlite_schema AS object
          LEFT JOIN pragma_table_list AS list ON list.schema = '${schema}' AND list.name = object.name AND object.type = 'table'
          WHERE sql NOT NULL AND tbl_name != 'migrations' AND tbl_name NOT GLOB 'runtime_*' AND tbl_name NOT GLOB 'sqlite_*'
          ORDER BY object.rowid`);

export function swapTables(db: Database, service: Service, scratchPath: string): void {
  const { connection } = db;
  const tempStore = connection.pragma('temp_store', { simple: true });
  // A statement's journal would otherwise grow in memory. And only unsafe mode may fill a virtual table's own tables.
  connection.pragma('temp_store = FILE');
  connection.unsafeMode(true);
  connection.prepare('ATTACH ? AS rebuilt').run(scratchPath);
  try {
    db.write(() => db.withoutForeignKeys(() => swap(db, service)));
  } finally {
    connection.exec('DETACH rebuilt');
    connection.unsafeMode(false);
    connection.pragma(`temp_store = ${tempStore}`);
  }
}

function swap(db: Database, service: Service): void {
  const part = partOf(service);
  const rebuilt = objectsIn(db, 'rebuilt');
  const isOwn = ownership(db, service, rebuilt);
  for (const { type, name } of objectsIn(db, 'main').filter((it) => isOwn(it) && it.type !== 'shadow')) {
    db.exec(`DROP ${type === 'virtual' ? 'table' : type} IF EXISTS main.${quoted(name)}`);
  }
  const kept = objectsIn(db, 'main').map(({ name }) => wordOf(name));
  const made = rebuilt.filter(({ name }) => !kept.includes(wordOf(name)));
  const ofType = (...types: SchemaObject['type'][]) => made.filter(({ type }) => types.includes(type));
  for (const { sql } of ofType('table', 'virtual', 'index')) db.exec(sql);
  for (const table of ofType('table', 'shadow')) copyRows(db, table);
  // Last, so that no trigger fires for the rows that are copied.
  for (const { sql } of ofType('view', 'trigger')) db.exec(sql);
  for (const table of ['migrations', 'runtime_migrations']) {
    db.run(`DELETE FROM main.${table} WHERE part = ?`, part);
    db.run(`INSERT INTO main.${table} SELECT * FROM rebuilt.${table} WHERE part = ?`, part);
  }
}

/** A store that has had a replacement holds two services' tables, and those of the other one stay as they are. */
function ownership(db: Database, service: Service, rebuilt: SchemaObject[]): (object: SchemaObject) => boolean {
  const isShared = service.replacement || db.get("SELECT 1 FROM main.migrations WHERE part GLOB 'replacement *'");
  if (!isShared) return () => true;
  const own = tablesMadeBy(service.migrations ?? []);
  const theirs = tablesMadeBy(service.replacement?.inherited ?? []).filter((name) => !own.includes(name));
  const names = rebuilt.map(({ name }) => wordOf(name)).filter((name) => !theirs.includes(name));
  return ({ type, name }) => type !== 'index' && type !== 'trigger' && names.includes(wordOf(name));
}

function copyRows(db: Database, { name, withoutRowid, sql }: SchemaObject): void {
  const stored = db.all<{ name: string }>("SELECT name FROM pragma_table_xinfo(?, 'rebuilt') WHERE hidden = 0", name);
  const columns = [...(withoutRowid ? [] : ['_rowid_']), ...stored.map((column) => quoted(column.name))].join(', ');
  const table = quoted(name);
  db.exec(`DELETE FROM main.${table}; INSERT INTO main.${table} (${columns}) SELECT ${columns} FROM rebuilt.${table}`);
  if (!statementsIn(sql)[0]?.tokens.some((token) => token.toUpperCase() === 'AUTOINCREMENT')) return;
  db.run('DELETE FROM main.sqlite_sequence WHERE name = ?', name);
  db.run('INSERT INTO main.sqlite_sequence SELECT * FROM rebuilt.sqlite_sequence WHERE name = ?', name);
}
