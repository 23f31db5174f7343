import { command, defineService, on, query, z } from 'quadrille';
import { Greeted, SignedUp } from './events.ts';

// The row and the event are committed together, or not at all.
export const signUp = command(
  'sign-up',
  z.object({ name: z.string().trim().min(1).max(100) }),
  { emits: [SignedUp] },
  ({ name }, { db, emit, newId }) => {
    const memberId = newId();
    db.run('INSERT INTO members (id, name) VALUES (?, ?)', memberId, name);
    emit(SignedUp, { memberId, name });
    return { memberId };
  },
);

export const findMember = query('find', z.object({ memberId: z.string() }), ({ memberId }, db) =>
  db.get<{ name: string; greeting: string | null }>('SELECT name, greeting FROM members WHERE id = ?', memberId),
);

export const members = defineService({
  name: 'members',
  // Each script runs once. To change a table, add a script at the end.
  migrations: ['CREATE TABLE members (id TEXT PRIMARY KEY, name TEXT NOT NULL, greeting TEXT)'],
  handlers: [
    signUp,
    findMember,
    on(Greeted, {}, ({ memberId, greeting }, { db }) => {
      db.run('UPDATE members SET greeting = ? WHERE id = ?', greeting, memberId);
    }),
  ],
});
