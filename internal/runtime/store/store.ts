import type { Clock } from '../api/clock.ts';
import { UserError } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import { Answers } from './answers.ts';
import type { Database } from './database.ts';
import { DeadLetters } from './dead-letters.ts';
import { Deviations } from './deviations.ts';
import { Erasures } from './erasures.ts';
import { Failures } from './failures.ts';
import { GateRequests } from './gate-requests.ts';
import { HeldEvents } from './held-events.ts';
import { Ids } from './ids.ts';
import { Inbox } from './inbox.ts';
import { Joins } from './joins.ts';
import { type Identity, Metadata } from './metadata.ts';
import { migrate, migrateService } from './migrations.ts';
import { compressOldRows, Outbox } from './outbox.ts';
import { Receipts } from './receipts.ts';
import { RUNTIME_MIGRATIONS } from './schema.ts';
import { SettledLetters } from './settled-letters.ts';
import { StartingPoints } from './starting-points.ts';
import { refuseToStrand } from './stranded-events.ts';
import { Timers } from './timers.ts';

export type Store = ReturnType<typeof openStore>;
export type RuntimeTables = ReturnType<typeof tablesIn>;

/** Brings a service's database up to date, and gives the runtime's tables in it. */
export function openStore(db: Database, service: Service, clock: Clock) {
  const metadata = new Metadata(db);
  const { identity, startingPoints } = db.write(() => {
    const identity = migrateRuntime(db, service) ?? { service: service.name, storeId: clock.newId() };
    refuseToStrand(db, metadata, service);
    const startingPoints = new StartingPoints(metadata, service, clock.now());
    metadata.set('identity', identity);
    migrateService(db, service);
    return { identity, startingPoints };
  });
  return { ...tablesIn(db), identity, startingPoints, ids: new Ids(db, metadata, clock) };
}

/** The same for a service that is not about to run, whose own tables and starting points stay as they are. */
export function openRuntimeTables(db: Database, service: Service): RuntimeTables {
  db.write(() => migrateRuntime(db, service));
  return tablesIn(db);
}

/** Gives the store's identity, unless it is new. Throws if it is another service's. */
function migrateRuntime(db: Database, { name }: Service): Identity | undefined {
  migrate(db, 'runtime', RUNTIME_MIGRATIONS);
  new DeadLetters(db).regroup();
  const identity = new Metadata(db).get('identity');
  if (identity && identity.service !== name) {
    throw new UserError(`${db.connection.name} is the store of ${identity.service}. Put back that of ${name}.`);
  }
  return identity;
}

function tablesIn(db: Database) {
  const metadata = new Metadata(db);
  const erasures = new Erasures(db, metadata);
  const receipts = new Receipts(db);
  compressOldRows(db);
  return {
    db,
    metadata,
    erasures,
    inbox: new Inbox(db, metadata),
    outbox: new Outbox(db, (pruned) => {
      erasures.notePruning(pruned);
      receipts.dropThrough(pruned.at(-1)?.seq ?? 0);
    }),
    receipts,
    timers: new Timers(db),
    joins: new Joins(db),
    held: new HeldEvents(db),
    gateRequests: new GateRequests(db),
    failures: new Failures(db),
    answers: new Answers(db),
    deadLetters: new DeadLetters(db),
    settledLetters: new SettledLetters(db),
    deviations: new Deviations(db, erasures),
  };
}
