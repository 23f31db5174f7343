import type { NewRow } from '../store/outbox.ts';
import type { Store } from '../store/store.ts';
import type { Dependencies } from './dependencies.ts';

/** An event with no key of its own only continues its cause's history, and is not about that key. */
export const isAboutErased = ({ erasures }: Store, { key, event }: NewRow): boolean =>
  event?.key !== undefined && !event.erases && erasures.has(key);

/**
 * Inside a transaction: drops what the runtime keeps about a key, and remembers the key. Its events stay in the outbox
 * until they are pruned, as the broker may lose them before every service has read them.
 */
export function eraseKey({ store, clock }: Pick<Dependencies, 'store' | 'clock'>, key: string): void {
  const { timers, joins, failures, deadLetters, held, gateRequests, answers, deviations } = store;
  if (key === '') return;
  for (const table of [timers, joins, failures, held, gateRequests, answers, deviations]) table.erase(key);
  // Their events stay in the inbox, and a rebuild leaves out those of an erased key.
  for (const { id } of store.db.all<{ id: string }>('SELECT id FROM runtime_dead_letters WHERE key = ?', key)) {
    deadLetters.remove(id);
  }
  store.erasures.add(key, clock.now());
}
