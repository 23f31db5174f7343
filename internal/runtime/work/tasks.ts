import { z } from 'zod';
import { isServiceSource } from '../../../streams/envelope.ts';
import { defineEvent, type EventType } from '../../../streams/event.ts';
import { replaySubject } from '../../../streams/topology.ts';
import type { Delivery } from '../bus/bus.ts';
import type { Heard } from '../context.ts';
import { Rejection } from '../errors.ts';
import { timerTrigger } from '../service.ts';
import type { DeadLetterRow } from '../store/dead-letters.ts';
import type { Store } from '../store/store.ts';
import type { TimerRow } from '../store/timers.ts';
import { dataFor, heardWithoutEnvelope, idempotencyKeyOf, identityOf, type Postmark, read } from './incoming.ts';

/** How to answer whoever handed out a piece of work. */
export interface Ticket {
  /** The last process may have died while it held this. */
  readonly suspect: boolean;
  /** Answers no longer count, as the work will be handed out again. */
  readonly stale: boolean;
  done(): void;
  retry(delay: number): void;
  working(): void;
}

/** A message, a replay or a timer: something that must take effect once, or become a dead letter. */
export interface Task {
  /** Attempts are counted under this id. */
  readonly id: string;
  readonly trigger: string;
  readonly heard: Heard;
  readonly payload: Uint8Array;
  readonly replayOf?: DeadLetterRow;
  isDone(): boolean;
  /** In the transaction: records it as done. False if it already was. */
  claim(): boolean;
  data(): unknown;
}

export const replayEvent = (service: string) =>
  defineEvent({
    type: replaySubject(service),
    summary: 'An operator has asked for a dead letter to be handled again, perhaps with edited data.',
    data: z.object({ deadLetterId: z.string(), edited: z.unknown().optional() }),
  });

/** Only a bare message needs these, so they are worked out on demand. */
class DeliveryPostmark implements Postmark {
  readonly #delivery: Delivery;

  constructor(delivery: Delivery) {
    this.#delivery = delivery;
  }

  // Sequence numbers are used again after a lost tail, so the stamp is part of the id.
  get id(): string {
    const { subject, stamp, seq } = this.#delivery;
    const given = this.#delivery.header('Nats-Msg-Id');
    return given ? `${subject}:${given.slice(0, 256)}` : `${stamp}-${seq}`;
  }

  get time(): number {
    return Math.floor(this.#delivery.stamp / 1000);
  }

  get idempotencyKey(): string | undefined {
    return idempotencyKeyOf(this.#delivery);
  }

  get traceparent(): string | undefined {
    return this.#delivery.header('traceparent');
  }
}

export function messageTask({ inbox, identity }: Store, event: EventType, delivery: Delivery): Task {
  const payload = delivery.bytes;
  const subject = /[*>]/.test(event.type) ? delivery.subject : event.type;
  const postmark = new DeliveryPostmark(delivery);
  const reading = read(subject, event, payload, postmark);
  const { time } = reading.heard;
  const id = identityOf(reading.heard);
  // Another publisher's clock says nothing of when we saw its event.
  const seenAt = isServiceSource(reading.heard.source) ? time : Math.max(time, postmark.time);
  const predatesStore = time < identity.since && identity.since > 0;
  return {
    id,
    trigger: event.type,
    heard: reading.heard,
    payload,
    isDone: () => predatesStore || inbox.has(id),
    claim: () => !predatesStore && inbox.add(id, seenAt),
    data() {
      if (time > inbox.forgotten) return dataFor(event, reading);
      throw new Rejection('older than the inbox remembers, so it may have been handled: replay it only if it was not');
    },
  };
}

/** The dead letter that a replay message points to. Nothing if it has been dealt with since. */
export function replayTask(store: Store, carrier: Task, eventOf: (trigger: string) => EventType | undefined) {
  const { deadLetterId, edited } = carrier.data() as z.infer<ReturnType<typeof replayEvent>['data']>;
  const letter = store.deadLetters.get(deadLetterId, { replaying: true });
  if (!letter) return undefined;
  const event = eventOf(letter.trigger);
  // An edit is a new event: the replay message itself, whose cause is the original.
  const reading =
    edited === undefined
      ? read(letter.subject, event, letter.payload, { id: letter.eventId, time: letter.eventTime })
      : { heard: { ...carrier.heard, type: letter.subject, schemaversion: event?.version ?? 1 }, data: edited };
  const { subject, correlationid } = letter.key ? reading.heard : { subject: '', correlationid: '' };
  reading.heard = { ...reading.heard, subject: subject || letter.key, correlationid, depth: 0, chain: undefined };
  const task: Task = {
    ...carrier,
    trigger: letter.trigger,
    heard: reading.heard,
    payload: letter.payload,
    replayOf: letter,
    claim() {
      const fresh = carrier.claim();
      if (fresh) store.deadLetters.remove(letter.id);
      return fresh;
    },
    data: () => (event ? dataFor(event, reading) : reading.data),
  };
  return task;
}

/** Failed attempts under this id must go when the timer is moved or cancelled, or they would count against the next. */
export const timerTaskId = (name: string, key: string): string => `${timerTrigger(name)}:${key}`;

export function timerTask({ timers }: Store, row: TimerRow): Task {
  const trigger = timerTrigger(row.name);
  const { id, subject, correlationid, traceparent } = row.cause;
  return {
    id: timerTaskId(row.name, row.key),
    trigger,
    heard: { ...heardWithoutEnvelope(trigger, subject, { id, time: row.due, traceparent }), correlationid },
    payload: Buffer.from(JSON.stringify(row.key)),
    isDone: () => false,
    claim: () => timers.take(row),
    data: () => row.key,
  };
}
