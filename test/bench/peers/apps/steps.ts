// The three steps of a booking on a peer. They do less than Quadrille's: no validation, geodesy or calendar.
import { Socket } from 'node:net';
import Database from 'better-sqlite3';
import { now } from '../../load/clock.ts';

export const FILE = 'steps.db';
export const TABLES = ['packages', 'assignments', 'deliveries'] as const;

export interface Request {
  packageInfo: { packageId: string };
}

/** Collects what is added during one turn of the event loop, and hands it over together. */
function perTurn<T>(handle: (batch: T[]) => void) {
  const waiting: T[] = [];
  return (item: T) => {
    if (waiting.push(item) === 1) setImmediate(() => handle(waiting.splice(0)));
  };
}

export function openSteps(synchronous: 'FULL' | 'NORMAL') {
  const db = new Database(FILE);
  db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${synchronous}`);
  const commit = db.transaction((writes: { write(): void }[]) => {
    for (const { write } of writes) write();
  });
  const enqueue = perTurn<{ write(): void; done(): void }>((writes) => {
    commit(writes);
    for (const { done } of writes) done();
  });
  const table = (name: (typeof TABLES)[number]) => {
    db.exec(`CREATE TABLE ${name} (id TEXT PRIMARY KEY, body TEXT NOT NULL)`);
    const upsert = db.prepare(`INSERT INTO ${name} VALUES (?, ?) ON CONFLICT DO UPDATE SET body = excluded.body`);
    return (id: string, body: object) =>
      new Promise<void>((done) => enqueue({ write: () => upsert.run(id, JSON.stringify(body)), done }));
  };
  const [putPackage, putAssignment, putDelivery] = [table('packages'), table('assignments'), table('deliveries')];

  // A peer's clock stops at its commit, so the way back to the driver costs it nothing.
  const driver = new Socket({ fd: 3, readable: false });
  const report = perTurn<string>((lines) => driver.write(lines.join('')));

  return {
    storePackage: ({ packageInfo }: Request) => putPackage(packageInfo.packageId, packageInfo),
    async assignDrone(deliveryId: string) {
      const droneId = `drone-${Math.floor(Math.random() * 1000)}`;
      await putAssignment(deliveryId, { droneId });
      return droneId;
    },
    async schedule(deliveryId: string, droneId: string, request: Request) {
      await putDelivery(deliveryId, { ...request, droneId });
      report(`${request.packageInfo.packageId} ${now()}\n`);
    },
  };
}
