import type { NewRow } from '../store/outbox.ts';
import type { Dependencies } from './dependencies.ts';

/** Whether it says something new of its key. An event with no key of its own only continues its cause's history. */
export const isAboutOwnKey = ({ event }: NewRow): boolean => event?.key !== undefined && !event.erases;

/**
 * Inside a transaction: drops what the runtime keeps about a key, and remembers the key. Its events stay in the outbox
 * until they are pruned, as the broker may lose them before every service has read them.
 */
export function eraseKey({ store, clock }: Pick<Dependencies, 'store' | 'clock'>, key: string): void {
  const { timers, joins, failures, deadLetters, held, gateRequests, answers, deviations } = store;
  if (key === '') return;
  for (const table of [timers, joins, failures, deadLetters, held, gateRequests, answers, deviations]) table.erase(key);
  store.erasures.add(key, clock.now());
}
