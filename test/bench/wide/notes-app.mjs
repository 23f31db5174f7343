// The least work that a command, a query and an external event can do, so that the benchmark times the way to them.
import { command, defineApp, defineEvent, defineService, on, query, z } from 'quadrille';

const data = z.object({ id: z.string() });
export const Asked = defineEvent({ type: 'note.asked', summary: '', key: 'id', data, external: true });
export const Added = defineEvent({ type: 'note.added', summary: '', key: 'id', data, outcome: true });

function addNote(note, { db, emit }) {
  db.run('INSERT INTO notes VALUES (?)', note.id);
  emit(Added, note);
  return note;
}

export const add = command('add', data, { emits: [Added] }, addNote);
export const find = query('find', data, ({ id }, db) => db.get('SELECT id FROM notes WHERE id = ?', id));

export const notes = defineService({
  name: 'notes',
  migrations: ['CREATE TABLE notes (id TEXT PRIMARY KEY)'],
  handlers: [add, find, on(Asked, { emits: [Added] }, addNote)],
});

export default defineApp({
  name: 'notes',
  services: [notes],
  routes: { 'POST /notes': add, 'GET /notes/{id}': find, 'POST /requests': Asked },
});
