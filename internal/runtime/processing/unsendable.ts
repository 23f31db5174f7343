// An event that was stored before the broker's size limit was known, or before it was lowered, must not block the rest.
import type { Envelope } from '../../../streams/envelope.ts';
import { Rejection } from '../api/errors.ts';
import type { DeadLetterRow } from '../store/dead-letters.ts';
import type { OutboxRow } from '../store/outbox-chunks.ts';
import type { Dependencies } from './dependencies.ts';
import { eventLimit, exceeds } from './outgoing.ts';

type UnsendableDependencies = Pick<Dependencies, 'store' | 'clock' | 'log' | 'maxPayload'>;

/** The trigger of a dead letter that holds one of the service's own events. */
export const UNSENDABLE = 'outbox';

const reasonOf = (deps: UnsendableDependencies) =>
  `the event is larger than the ${eventLimit(deps)} bytes that the broker allows: raise its max_payload, then replay`;

export function setAsideUnsendable(deps: UnsendableDependencies, rows: OutboxRow[]): void {
  const { store, clock, log } = deps;
  const reason = reasonOf(deps);
  store.db.write(() => {
    for (const { id, type, key, time, body } of rows) {
      const event = { eventId: id, eventTime: time, key, subject: type };
      const letter = { id: store.ids.next(), trigger: UNSENDABLE, reason, attempts: 1, time: clock.now() };
      store.deadLetters.add({ ...letter, ...event, payload: Buffer.from(body), origin: {} });
    }
    store.outbox.remove(rows);
  });
  for (const { id, type } of rows) log.error({ type, eventId: id, reason }, 'dead letter');
}

/** Inside a transaction: puts such a letter back into the outbox, with the present time, as readers have moved on. */
export function resend(deps: UnsendableDependencies, { id, key, payload }: DeadLetterRow): void {
  const event: Envelope = JSON.parse(Buffer.from(payload).toString());
  const time = deps.clock.now();
  const body = JSON.stringify({ ...event, time: new Date(time).toISOString() });
  if (exceeds(body, eventLimit(deps))) throw new Rejection(reasonOf(deps));
  deps.store.outbox.add({ id: event.id, type: event.type, key: event.subject, time, body });
  deps.store.deadLetters.remove(id);
  deps.store.settledLetters.add({ id, state: 'replayed', key, time });
}
