import type { Clock } from '../api/clock.ts';
import { UserError } from '../api/errors.ts';
import type { Service } from '../api/service.ts';
import { Answers } from './answers.ts';
import type { Database } from './database.ts';
import { DeadLetters } from './dead-letters.ts';
import { Failures } from './failures.ts';
import { GateRequests } from './gate-requests.ts';
import { HeldEvents } from './held-events.ts';
import { Ids } from './ids.ts';
import { Inbox } from './inbox.ts';
import { Joins } from './joins.ts';
import { type Identity, Metadata } from './metadata.ts';
import { migrate, migrateService } from './migrations.ts';
import { Outbox } from './outbox.ts';
import { RUNTIME_MIGRATIONS } from './schema.ts';
import { StartingPoints } from './starting-points.ts';
import { Timers } from './timers.ts';

export type Store = ReturnType<typeof openStore>;

/** Brings a service's database up to date, and gives the runtime's tables in it. */
export function openStore(db: Database, service: Service, clock: Clock) {
  const metadata = new Metadata(db);
  const { identity, startingPoints } = db.write(() => {
    migrate(db, 'runtime', RUNTIME_MIGRATIONS);
    const identity: Identity = metadata.get('identity') ?? {
      service: service.name,
      storeId: clock.newId(),
    };
    if (identity.service !== service.name) {
      throw new UserError(
        `${db.connection.name} is the store of ${identity.service}. Put back that of ${service.name}.`,
      );
    }
    const startingPoints = new StartingPoints(metadata, service, clock.now());
    metadata.set('identity', identity);
    migrateService(db, service);
    return { identity, startingPoints };
  });
  const outbox = new Outbox(db);
  return {
    db,
    identity,
    metadata,
    inbox: new Inbox(db, metadata),
    outbox,
    startingPoints,
    ids: new Ids(db, metadata, clock, outbox.newest),
    timers: new Timers(db),
    joins: new Joins(db),
    held: new HeldEvents(db),
    gateRequests: new GateRequests(db),
    failures: new Failures(db),
    answers: new Answers(db),
    deadLetters: new DeadLetters(db),
  };
}
