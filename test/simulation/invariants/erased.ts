import { tablesOf } from '../stores.ts';
import { type Invariant, Violation } from './invariant.ts';

/** These hold only ids, or are pruned. */
const MAY_NAME_IT = [
  'runtime_erased',
  'runtime_outbox',
  'runtime_outbox_chunks',
  'runtime_outbox_keys',
  'runtime_inbox',
  'runtime_timers',
  'runtime_gate_requests',
  'erased_jobs',
  'slots',
  'drones',
];

/** Whatever comes late, twice or out of order, no table knows an erased delivery, and no mission its places. */
export const erased: Invariant = {
  atRest(system) {
    for (const id of system.erased) {
      for (const { name, db } of system.world.processes.values()) {
        const tables = tablesOf(db).filter((table) => !MAY_NAME_IT.includes(table));
        const table = tables.find((it) => JSON.stringify(db.all(`SELECT * FROM ${it}`)).includes(id));
        if (table) throw new Violation(`is erased, and still in ${table} of ${name}`, id);
      }
      for (const { state } of system.rows('drone', 'SELECT state FROM drones')) {
        const { flight, lost } = JSON.parse(state);
        const holds = (it) =>
          it?.mission.deliveryId === id && (it.aboard || it.mission.packageInfo.packageId !== 'erased');
        if (holds(flight) || holds(lost)) throw new Violation('is erased, and still in a mission', id);
      }
    }
  },
};
