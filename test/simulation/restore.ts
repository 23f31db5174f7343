// A backup of every store at one moment, and later a restore of it onto an empty broker.
import type { SqlValue } from '../../internal/runtime/api/context.ts';
import { Metadata } from '../../internal/runtime/store/metadata.ts';
import { emptyStore, tablesOf } from './stores.ts';
import type { System } from './system.ts';

/** Takes the backup now, and gives how to restore it after an outage of that length. */
export function backUp(system: System): (outage: number) => void {
  const { world } = system;
  const { broker, clock, processes, record } = world;
  const stores = [...processes.values()].map(({ name, db }) => ({
    name,
    tables: tablesOf(db).map((table) => ({ table, rows: db.all<object>(`SELECT * FROM ${table}`) })),
  }));
  const [effects, events] = [[...system.plainEffects], record.events.length];
  record.note('the operator', 'takes a backup');

  return (outage) => {
    record.note('the operator', `restores the backup, and starts the services after ${outage} ms`);
    for (const process of processes.values()) process.stopFor(outage);
    for (const name of [...broker.streams.keys()]) broker.deleteStream(name);
    world.afterLoss();
    for (const { name, tables } of stores) {
      const db = emptyStore(name);
      for (const { table, rows } of tables) {
        // Filling an earlier table may have written to this one, as it does to `sqlite_sequence`.
        db.run(`DELETE FROM ${table}`);
        for (const values of rows.map((row): SqlValue[] => Object.values(row))) {
          db.run(`INSERT INTO ${table} VALUES (${values.map(() => '?')})`, ...values);
        }
      }
      new Metadata(db).set('restoredAt', clock.now());
    }

    system.plainEffects = effects;
    system.undone.push(...record.forgetAfter(events));
    for (const [key, id] of system.accepted)
      if (!system.hasRequest(id) && !system.erased.includes(id)) system.accepted.delete(key);
    // The drones are not where the restored stores have them.
    system.drones?.stop();
    system.drones = undefined;
    system.dronesFellSilent = true;
    system.startDrones();
  };
}
