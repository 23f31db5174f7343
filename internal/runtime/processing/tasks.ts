import { createHash } from 'node:crypto';
import { z } from 'zod';
import { isServiceSource } from '../../../streams/envelope.ts';
import { defineEvent, type EventType } from '../../../streams/event.ts';
import { replaySubject } from '../../../streams/topology.ts';
import type { EventMetadata } from '../api/context.ts';
import { timerTrigger } from '../api/service.ts';
import type { Origin, WholeDeadLetter } from '../store/dead-letters.ts';
import type { HeldMessage, HeldRow, Verdict } from '../store/held-events.ts';
import { FOR_GOOD } from '../store/inbox.ts';
import type { SettledLetter } from '../store/settled-letters.ts';
import type { Store } from '../store/store.ts';
import type { TimerRow } from '../store/timers.ts';
import type { Dependencies } from './dependencies.ts';
import { derivedId, stablePartOf } from './identity.ts';
import { dataFor, identityOf, metadataWithoutEnvelope, read } from './incoming.ts';
import type { Ordering } from './key-order.ts';

/** Reports a task's outcome to its source: the broker for a message, or the scheduler for a timer. */
export interface AckHandle {
  /** The last process may have died while it held this. */
  readonly inFlightAtCrash: boolean;
  /** The session has ended, so these calls do nothing and the work will be delivered again. */
  readonly stale: boolean;
  /** Absent if the work needs no order. */
  readonly ordering?: Ordering | undefined;
  done(): void;
  retry(delay: number): void;
  /** Restarts the broker's ack-wait. */
  working(): void;
}

/** Something that must take effect once, or become a dead letter. */
export interface Task {
  readonly kind: 'message' | 'replay' | 'released' | 'timer';
  /** Attempts are counted under this id. */
  readonly id: string;
  /** The same whenever this cause comes again. The ids of the events that it causes are derived from it. */
  readonly identity: string;
  readonly trigger: string;
  /** Work with one key takes effect in order. Empty if it has none. */
  readonly key: string;
  /** Whether its event erases that key. */
  readonly erases?: boolean | undefined;
  readonly metadata: EventMetadata;
  readonly payload: Uint8Array;
  /** When it happened, by a clock that is trusted. */
  readonly time: number;
  readonly replayOf?: WholeDeadLetter;
  /** The data that a replay has in place of the letter's. */
  readonly edited?: unknown;
  /** What its gates have decided, if it has been released. */
  readonly verdict?: Verdict | undefined;
  /** What it takes, beyond the payload, to be the same task again. */
  origin(): Origin;
  isDone(): boolean;
  /** In the transaction: records it as done. False if it already was. */
  claim(): boolean;
  /** In the transaction, once it has been claimed and has taken effect. */
  conclude?(): void;
  /** In the transaction: records it as a dead letter, and gives what its replay needs. Nothing if it was done. */
  claimAsDead(): Origin | undefined;
  data(): unknown;
}

/** Whether it is about a key that has been erased, and so must reach no handler. An event that erases always does. */
export const isErased = ({ erasures }: Pick<Store, 'erasures'>, task: Task): boolean =>
  !task.erases && erasures.has(task.key);

export const replayEvent = (service: string) =>
  defineEvent({
    type: replaySubject(service),
    summary: 'An operator has asked for a dead letter to be handled again, perhaps with edited data.',
    data: z.object({ deadLetterId: z.string(), edited: z.unknown().optional() }),
  });

const withBytes = (id: string, payload: Uint8Array) => `${id} ${createHash('sha256').update(payload).digest('base64')}`;

/** A publisher may send a corrected message under the same idempotency key, so a dead letter blocks only these bytes. */
export const deadIdOf = (metadata: EventMetadata, payload: Uint8Array): string | undefined =>
  metadata.idempotencyKey && !isServiceSource(metadata.source) ? withBytes(identityOf(metadata), payload) : undefined;

/** The id under which the inbox has a dead letter's message. */
export const inboxIdOf = ({ origin: { identity, unclaimed }, eventId, payload }: WholeDeadLetter): string =>
  unclaimed === undefined ? (identity ?? eventId) : withBytes(unclaimed, payload);

/** Reads a dead letter's message, or a held one, as it was first read. */
export const readLetter = (letter: HeldMessage & { subject: string }, event: EventType | undefined) =>
  read(letter.subject, event, letter.payload, {
    id: letter.eventId,
    time: letter.eventTime,
    traceparent: letter.origin.headers?.traceparent,
    header: (name) => letter.origin.headers?.[name.toLowerCase()],
  });

/** The dead letter that a replay message points to. Nothing if it has been dealt with since. */
export function replayTask(
  { store, clock }: Pick<Dependencies, 'store' | 'clock'>,
  request: Task,
  eventOf: (subject: string) => EventType | undefined,
) {
  const { deadLetterId, edited } = request.data() as z.infer<ReturnType<typeof replayEvent>['data']>;
  const letter = store.deadLetters.get(deadLetterId);
  if (!letter?.replaying) return undefined;
  const event = eventOf(letter.subject);
  const { identity = letter.id, unclaimed } = letter.origin;
  const original = readLetter(letter, event);
  const { idempotencyKey } = original.metadata;
  // An edit has an id of its own, as an outside service may refuse other data under the same id.
  const parsed =
    edited === undefined
      ? original
      : {
          metadata: {
            ...request.metadata,
            id: derivedId(identity, `edit ${JSON.stringify(edited)}`),
            type: letter.subject,
            schemaversion: event?.version ?? 1,
            idempotencyKey,
          },
          data: edited,
        };
  const { subject, correlationid } = letter.key ? parsed.metadata : { subject: '', correlationid: '' };
  const fresh = { depth: 0, chain: undefined, loop: undefined, isReplay: true };
  parsed.metadata = { ...parsed.metadata, subject: subject || letter.key, correlationid, ...fresh };
  const isSuperseded = () => unclaimed !== undefined && store.inbox.has(unclaimed);
  const settle = (state: SettledLetter['state'], key: string) =>
    store.settledLetters.add({ id: letter.id, state, key, time: clock.now() });
  // The letter may be dropped or erased while its replay waits.
  const isWanted = () => store.deadLetters.has(letter.id);
  const claimRequest = () => request.claim() && isWanted();
  let lastSeq = 0;
  const task: Task = {
    kind: 'replay',
    id: request.id,
    identity,
    trigger: event?.type ?? letter.trigger,
    key: letter.key,
    erases: event?.erases,
    metadata: parsed.metadata,
    payload: letter.payload,
    time: letter.origin.time ?? letter.eventTime,
    replayOf: letter,
    edited,
    origin: () => letter.origin,
    isDone: () => request.isDone() || !isWanted() || isSuperseded(),
    claim() {
      if (!claimRequest()) return false;
      store.deadLetters.remove(letter.id);
      const isFresh = unclaimed === undefined || store.inbox.add(unclaimed, FOR_GOOD);
      if (!isFresh) store.deviations.add(inboxIdOf(letter), letter.time, { kind: 'dropped' });
      else if (edited !== undefined)
        store.deviations.add(inboxIdOf(letter), letter.time, { kind: 'edited', data: edited }, letter.key);
      if (!isFresh) settle('superseded', letter.key);
      lastSeq = store.outbox.lastSeq;
      return isFresh;
    },
    // A message that could not be read has no key, but the events that it now causes have.
    conclude: () => settle('replayed', letter.key || (store.outbox.firstKeyAfter(lastSeq) ?? '')),
    claimAsDead: () => (claimRequest() ? letter.origin : undefined),
    data: () => (event ? dataFor(event, parsed) : parsed.data),
  };
  return task;
}

/** An event that was held for its gates. The inbox already has it, so its row is what it claims. */
export function releasedTask({ held }: Store, row: HeldRow, event: EventType | undefined, verdict?: Verdict): Task {
  const message = held.messageOf(row);
  const parsed = readLetter({ ...message, subject: row.subject }, event);
  return {
    kind: 'released',
    id: `held ${row.id}`,
    identity: row.id,
    trigger: event?.type ?? row.subject,
    key: row.key,
    metadata: parsed.metadata,
    payload: message.payload,
    time: row.time,
    verdict,
    origin: () => message.origin,
    isDone: () => false,
    claim: () => held.remove(row),
    claimAsDead: () => (held.remove(row) ? message.origin : undefined),
    data: () => (event ? dataFor(event, parsed) : parsed.data),
  };
}

/** Failed attempts under this id must go when the timer is moved or cancelled, or they would count against the next. */
export const timerTaskId = (name: string, key: string): string => `${timerTrigger(name)}:${key}`;

export function timerTask({ timers, erasures }: Store, row: TimerRow): Task {
  const trigger = timerTrigger(row.name);
  const { id, traceparent } = row.cause;
  // Readers skip the events of an erased key, so a timer that such a key has set starts a history of its own.
  const { subject, correlationid } = erasures.has(row.cause.subject) ? { subject: '', correlationid: '' } : row.cause;
  const identity = derivedId(row.cause.identity, timerTaskId(row.name, stablePartOf(row.key)));
  return {
    kind: 'timer',
    id: timerTaskId(row.name, row.key),
    identity,
    trigger,
    key: row.key,
    metadata: { ...metadataWithoutEnvelope(trigger, subject, { id, time: row.due, traceparent }), correlationid },
    payload: Buffer.from(JSON.stringify(row.key)),
    time: row.due,
    origin: () => ({ identity }),
    isDone: () => false,
    claim: () => timers.take(row),
    claimAsDead: () => (timers.take(row) ? { identity } : undefined),
    data: () => row.key,
  };
}
