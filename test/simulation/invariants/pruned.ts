import { type Invariant, Violation } from './invariant.ts';

const KEPT = `
  SELECT 'an outbox row' AS what FROM runtime_outbox
  UNION ALL SELECT 'a chunk of the outbox' FROM runtime_outbox_chunks
  UNION ALL SELECT 'a key of the outbox' FROM runtime_outbox_keys
  UNION ALL SELECT 'an inbox row' FROM runtime_inbox
  UNION ALL SELECT 'an answer of a gate' FROM runtime_gate_answers
  UNION ALL SELECT 'a receipt' FROM runtime_receipts
  UNION ALL SELECT 'a closed join' FROM runtime_joins`;

/** Once every reader has passed an event and the retention is over, nothing of it remains. */
export const pruned: Invariant = {
  afterRetention(system) {
    for (const { name } of system.world.processes.values()) {
      const [kept] = system.rows(name, KEPT);
      if (kept) throw new Violation(`${name} still has ${kept.what}`);
    }
    const [message] = system.world.broker.streams.get('DELIVERY')?.from(1) ?? [];
    if (message) throw new Violation(`the stream still has a ${message.subject}`);
  },
};
