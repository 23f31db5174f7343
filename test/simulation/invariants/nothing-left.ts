import * as events from '../../../streams/delivery/events.ts';
import { outboxIn } from '../../support/stores.ts';
import type { System } from '../system.ts';
import { type Invariant, Violation } from './invariant.ts';

const LEFTOVERS = `
  SELECT 'the timer ' || name AS what FROM runtime_timers
  UNION ALL SELECT 'the join ' || name FROM runtime_joins WHERE closed IS NULL
  UNION ALL SELECT 'a retry of ' || subject FROM runtime_failures WHERE attempts > 0
  UNION ALL SELECT 'a held ' || subject FROM runtime_held
  UNION ALL SELECT 'a dead letter: ' || reason FROM runtime_dead_letters`;

const OUTCOMES = Object.values(events).flatMap((event) => ('outcome' in event && event.outcome ? event.type : []));

/**
 * The broker drops a second copy of an outcome. So after a crash its one copy can lie before the rows that were
 * published again with it, and be pruned a round before they are.
 */
function isPrunedOutcome({ world }: System, { id, type, time }): boolean {
  const isPruned = (world.broker.streams.get('DELIVERY')?.state.firstSeq ?? 0) > 1;
  const isExpired = time < world.clock.now() - (world.settings.retention ?? Number.POSITIVE_INFINITY);
  return OUTCOMES.includes(type) && isPruned && isExpired && world.record.events.some((event) => event.id === id);
}

/** No timer, open join, retry or dead letter remains, and the stream holds every row of every outbox. */
export const nothingLeft: Invariant = {
  atEnd(system) {
    const inStream = new Set(
      system.world.broker.streams
        .get('DELIVERY')
        ?.from(1)
        .map(({ body }) => body),
    );
    for (const { name, idle, host, db } of system.world.processes.values()) {
      const [left] = system.rows(name, LEFTOVERS);
      if (left) throw new Violation(`${name} is left with ${left.what}`);
      if (!idle) throw new Violation(`${name} never comes to rest: ${host?.trouble ?? 'it still has work'}`);
      const unsent = outboxIn(db).find((row) => !inStream.has(row.body) && !isPrunedOutcome(system, row));
      if (unsent)
        throw new Violation(`has a ${unsent.type} in the outbox of ${name} that the stream lacks`, unsent.key);
    }
  },
};
