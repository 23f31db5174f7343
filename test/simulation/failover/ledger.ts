// A service with every kind of output. Each row has a random number, so a row that is made again can be told from the first.
import {
  type Context,
  command,
  defineEvent,
  defineService,
  on,
  onAsync,
  query,
  z,
} from '../../../internal/runtime/index.ts';

const named = z.object({ name: z.string() });
const wanted = named.extend({ bytes: z.number() });
const row = named.extend({ luck: z.number() });

export type Row = z.infer<typeof row>;

export const Asked = defineEvent({
  type: 'client.asked',
  summary: 'A row is wanted.',
  data: wanted,
  key: 'name',
  external: true,
});
export const Added = defineEvent({ type: 'ledger.added', summary: 'A row is added.', data: row, key: 'name' });
const Due = defineEvent({ type: 'ledger.due', summary: 'A row is to be reported.', data: row, key: 'name' });
export const Reported = defineEvent({ type: 'ledger.reported', summary: 'A row is reported.', data: row, key: 'name' });
const Erased = defineEvent({
  type: 'ledger.erased',
  summary: 'A secret is erased.',
  data: named,
  key: 'name',
  erases: true,
});

export const ORDERS = 'orders.ledger';
export const SECRET = 'the secret that is erased';

function addRow({ name, bytes }: z.infer<typeof wanted>, { db, emit, notify }: Context): Row {
  const added = db.get<Row>(
    'INSERT INTO rows VALUES (?, random(), CURRENT_TIMESTAMP, ?) RETURNING name, luck',
    name,
    ''.padEnd(bytes, name),
  )!;
  emit(Added, added);
  notify(ORDERS, added);
  return added;
}

export const add = command('add', wanted, { emits: [Added], notifies: [ORDERS] }, addRow);
export const list = query('list', z.object({}), (_, db) => db.all<Row>('SELECT name, luck FROM rows'));
export const erase = command('erase', named, { emits: [Erased] }, (secret, { db, emit }) => {
  db.run('DELETE FROM secrets');
  emit(Erased, secret);
});

export const ledger = (callOut: (row: Row) => Promise<void>) =>
  defineService({
    name: 'ledger',
    migrations: [
      `CREATE TABLE rows (name TEXT, luck INTEGER, time TEXT, filling TEXT);
       CREATE TABLE heard (name TEXT, luck INTEGER);
       CREATE TABLE secrets (text TEXT);
       INSERT INTO secrets VALUES ('${SECRET}')`,
    ],
    handlers: [
      add,
      list,
      erase,
      on(Asked, { emits: [Added], notifies: [ORDERS] }, (data, context) => void addRow(data, context)),
      on(Added, { emits: [Due] }, (added, { db, emit }) => {
        db.run('INSERT INTO heard VALUES (?, ?)', added.name, added.luck);
        emit(Due, added);
      }),
      onAsync(Due, { emits: [Reported] }, async (due, { emit }) => {
        await callOut(due);
        emit(Reported, due);
      }),
    ],
  });
