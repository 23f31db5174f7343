// Prints how many rows each step has stored. A program of its own, as SQLite is built for the peers' Node.
import Database from 'better-sqlite3';
import { FILE, TABLES } from './steps.ts';

const db = new Database(FILE, { readonly: true });
console.log(JSON.stringify(TABLES.map((table) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get())));
