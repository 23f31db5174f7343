import type { Host } from '../../runtime/host.ts';
import { StoreFault } from '../../runtime/store/database.ts';

/** Records in the store which code runs on it, and logs when a replacement takes over or the replaced service returns. */
export function noteCode({ service, store, log }: Host, module: string | undefined): void {
  const { name, handlers } = service;
  const [before, replacement] = [store.metadata.get('code')?.replacement, service.replacement?.name];
  try {
    store.db.write(() => store.metadata.set('code', { module, replacement }));
  } catch (error) {
    // A service on a full disk still runs.
    if (!(error instanceof StoreFault)) throw error;
  }
  if (replacement) log.info({ replacement }, `${replacement} runs in the place of ${name}`);
  else if (before) log.warn({ replacement: before }, `${name} is back in its own place, where ${before} ran last`);
  if (before === replacement) return;
  for (const { name: timer, count } of store.timers.counts) {
    if (handlers.some((handler) => 'timer' in handler && handler.timer.name === timer)) continue;
    const what = `${before ?? name} has left timers named ${timer}, for which ${replacement ?? name} has no handler`;
    log.warn({ timer, count }, `${what}: each becomes a dead letter when it is due`);
  }
}
