import { z } from 'zod';
import type { Envelope } from '../../../streams/envelope.ts';
import type { Join } from '../api/context.ts';
import { query } from '../api/handlers.ts';
import type { Health } from '../api/service.ts';
import type { Counts } from '../processing/counters.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Dispatcher } from '../processing/dispatcher.ts';
import type { GateBacklog } from '../processing/gates/gatekeeper.ts';
import { StoreFault } from '../store/database.ts';
import type { Failure } from '../store/failures.ts';
import type { BrokerSync } from '../sync/broker-sync.ts';
import {
  type DeadLetter,
  deadLetterOperations,
  type LetterDependencies,
  presentLetter,
} from './dead-letter-operations.ts';
import { ownHealth } from './own-health.ts';

type OperationDependencies = LetterDependencies & Pick<Dependencies, 'tally'>;

export interface ServiceStatus extends Health {
  service: string;
  /** Set when `quadrille up --idle` answers for a service that it has stopped. */
  asleep?: boolean;
  pid: number;
  startedAt: number;
  /** Why it cannot reach the broker or write its store, if it cannot. */
  trouble: string | null;
  unsent: number;
  /** When the first of those was emitted. */
  unsentSince: number | null;
  retrying: number;
  deadLetters: number;
  nextTimer: number | null;
  pauses: { subject: string; reason: string; since: number }[];
  /** The events that it holds for gates. */
  held?: GateBacklog[];
  /** Counts since the start, by trigger and by type. */
  triggers: Record<string, Counts>;
  emitted: Record<string, number>;
  memoryBytes: number;
  cpuSeconds: number;
}

/** What one service knows about one key, such as an order's id. */
export interface KeyHistory extends Pick<ServiceStatus, 'trouble' | 'pauses'> {
  /** By trigger: events from before this time predate the handler, or are older than the inbox remembers. */
  horizons: Record<string, number>;
  /** What it has emitted, oldest first. */
  events: { sent: boolean; event: Envelope }[];
  failures: Failure[];
  /** An event with no `gates` waits only behind an earlier one. */
  held?: { id: string; subject: string; time: number; gates: string[] }[];
  deadLetters: DeadLetter[];
  /** A join has the parts that have come, and those that have not. */
  timers: { name: string; due: number; parts?: string[]; missing?: string[] }[];
}

const LONGEST_HISTORY = 500;

/** A damaged store must not keep the status from saying so. */
function unlessDamaged<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof StoreFault) return otherwise;
    throw error;
  }
}

/** The calls that every service answers, on `rpc.<service>.runtime.*`. Observers use them; nothing else does. */
export function operations(
  deps: OperationDependencies,
  sync: BrokerSync,
  dispatcher: Dispatcher,
  trouble: () => string | undefined,
) {
  const { store, tally } = deps;
  const startedAt = deps.clock.now();

  function unsentSince(): number | null {
    for (const { behind, sent, stream } of sync.relays) {
      if (behind) for (const { time } of store.outbox.after(sent, stream)) return time;
    }
    return null;
  }

  function withParts(timer: { name: string; due: number }, key: string): KeyHistory['timers'][number] {
    const declared = deps.service.handlers.flatMap((handler) => ('sets' in handler && handler.sets) || []);
    const join = declared.find((set): set is Join => set.name === timer.name && 'parts' in set);
    if (!join) return timer;
    const parts = Object.keys(store.joins.get(timer.name, key)?.parts ?? {});
    const missing = Object.entries<z.ZodType>(join.parts).filter(([part]) => !parts.includes(part));
    return { ...timer, parts, missing: missing.map(([part, schema]) => schema.description ?? part) };
  }

  const status = query('runtime.status', z.object({}), (_, db): ServiceStatus => {
    const { user, system } = process.cpuUsage();
    return {
      service: deps.service.name,
      pid: process.pid,
      startedAt,
      unsent: unlessDamaged(() => sync.unsent, 0),
      unsentSince: unlessDamaged(unsentSince, null),
      retrying: unlessDamaged(() => store.failures.count, 0),
      deadLetters: unlessDamaged(() => store.deadLetters.count, 0),
      nextTimer: unlessDamaged(() => store.timers.nextDue ?? null, null),
      ...ownHealth(deps.service, db),
      trouble: trouble() ?? null,
      pauses: dispatcher.pauses,
      held: unlessDamaged(() => dispatcher.gatekeeper.backlogs, []),
      triggers: Object.fromEntries(tally.triggers),
      emitted: Object.fromEntries(tally.emitted),
      memoryBytes: process.memoryUsage.rss(),
      cpuSeconds: (user + system) / 1e6,
    };
  });

  const history = query(
    'runtime.history',
    z.object({ key: z.string().min(1) }),
    ({ key }): KeyHistory => ({
      events: store.outbox
        .about(key, LONGEST_HISTORY)
        .reverse()
        .map(({ type, seq, body }) => ({ sent: sync.isSent(type, seq), event: JSON.parse(body) })),
      failures: store.failures.about(key),
      held: store.held.about(key).map(({ id, subject, time }) => ({
        id,
        subject,
        time,
        gates: dispatcher.gatekeeper.missingGates({ id, subject, time }),
      })),
      deadLetters: store.deadLetters.list({ key, limit: 100 }).map((row) => presentLetter(deps.service.name, row)),
      timers: store.timers.about(key).map((timer) => withParts(timer, key)),
      horizons: Object.fromEntries(
        sync.consumers
          .flatMap(({ definition }) => definition.subjects)
          .map((subject) => [subject, Math.max(store.startingPoints.since(subject), store.inbox.forgotten + 1)]),
      ),
      trouble: trouble() ?? null,
      pauses: dispatcher.pauses,
    }),
  );

  /** Which of these events have taken effect, or have become dead letters. */
  const handled = query('runtime.handled', z.object({ ids: z.array(z.string()).max(5000) }), ({ ids }) =>
    ids.filter((id) => store.inbox.has(id)),
  );

  return { status, history, handled, ...deadLetterOperations(deps, dispatcher) };
}

export type Operations = ReturnType<typeof operations>;
