import { isUtf8 } from 'node:buffer';
import { z } from 'zod';
import { timeOfId } from '../api/clock.ts';
import { isEnvelope } from '../api/cloud-event.ts';
import { Rejection } from '../api/errors.ts';
import { command, query } from '../api/handlers.ts';
import { validate } from '../api/json.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Dispatcher } from '../processing/dispatcher.ts';
import { type EmitDependencies, eventRow } from '../processing/outgoing.ts';
import { inboxIdOf, readLetter, replayEvent } from '../processing/tasks.ts';
import { resend, UNSENDABLE } from '../processing/unsendable.ts';
import type { DeadLetterRow, WholeDeadLetter } from '../store/dead-letters.ts';

export type LetterDependencies = EmitDependencies & Pick<Dependencies, 'store' | 'log'>;

export const deadLetter = z.object({
  id: z.string(),
  service: z.string(),
  subject: z.string(),
  reason: z.string(),
  cause: z
    .string()
    .describe(
      'Names its group: the subject and the reason without its particular values, unless the handler has named one',
    ),
  attempts: z.number(),
  time: z.iso.datetime(),
  eventId: z.string(),
  key: z.string().nullable().describe("What the event is about, such as an order's id"),
  size: z.number().describe('Of the whole payload, in bytes'),
  payload: z.string().describe('The message as it came. Lists hold only its first 2 KiB'),
  payloadBase64: z.string().optional().describe('The exact bytes, if they are not UTF-8'),
  asOf: z
    .string()
    .describe('Send it with a replay or a drop to have that refused if the letter has failed again since'),
  replaying: z.boolean(),
  failedEdit: z
    .object({ data: z.unknown(), reason: z.string() })
    .optional()
    .describe('The last edit whose replay failed. Not in lists'),
});

export const letterOutcome = z.object({
  id: z.string(),
  service: z.string(),
  state: z
    .enum(['dead', 'replaying', 'replayed', 'superseded', 'dropped'])
    .describe('Superseded: a corrected copy had already taken effect, so the replay did nothing'),
  key: z.string().nullable().describe('Its trace shows what came of it'),
  error: z.string().optional().describe('Why the last attempt of a replay that is still going on failed'),
});

export type LetterOutcome = z.infer<typeof letterOutcome>;

export type DeadLetter = z.infer<typeof deadLetter>;

export function presentLetter(service: string, row: DeadLetterRow & Pick<WholeDeadLetter, 'failedEdit'>): DeadLetter {
  const { id, subject, reason, cause, attempts, eventId, size, asOf, failedEdit } = row;
  const bytes = Buffer.from(row.payload ?? []);
  const exact = bytes.length === size && !isUtf8(bytes) ? { payloadBase64: bytes.toString('base64') } : {};
  const time = new Date(row.time).toISOString();
  const payload = bytes.toString();
  return {
    id,
    service,
    subject,
    reason,
    cause,
    attempts,
    time,
    eventId,
    key: row.key || null,
    size,
    payload,
    ...exact,
    asOf,
    replaying: row.replaying === 1,
    ...(failedEdit && { failedEdit }),
  };
}

/** A replay that has not ended after this long may never end, so its letter can be dropped. */
const STALLED_REPLAY_MS = 60_000;

const byId = z.object({ id: z.string() });
const asSeen = byId.extend({ asOf: z.string().optional() });
const filter = z.object({
  asOf: z.string().optional(),
  key: z.string().optional(),
  cause: z.string().optional(),
  before: z.string().optional(),
  limit: z.number().int().min(1).max(1001),
});

/** Calls by id answer `null` for an id that this service does not have, so a caller can simply ask all services. */
export function deadLetterOperations(deps: LetterDependencies, dispatcher: Pick<Dispatcher, 'eventOf'>) {
  const { deadLetters, deviations, erasures, failures, ids, outbox, settledLetters } = deps.store;
  const present = (row: DeadLetterRow) => presentLetter(deps.service.name, row);
  const Replay = replayEvent(deps.service.name);

  /** The broker carries the replay, so it is retried like any message, and it reaches this service alone. */
  function replay(letter: WholeDeadLetter, edited?: unknown): void {
    const event = letter.trigger === UNSENDABLE ? undefined : dispatcher.eventOf(letter.subject);
    const { metadata } = readLetter(letter, event);
    const data = isEnvelope(edited) ? edited.data : edited;
    if (data !== undefined && !event) throw new Rejection('only an event can be edited');
    if (data !== undefined && event) validate(event.data, data);
    if (letter.trigger === UNSENDABLE) {
      resend(deps, letter);
      return;
    }
    const request = { id: ids.next(), event: Replay, data: { deadLetterId: letter.id, edited: data }, key: letter.key };
    deadLetters.markReplaying(letter.id, request.id);
    outbox.add(eventRow(deps, request, { ...metadata, depth: 0 }));
  }

  function drop(letter: WholeDeadLetter): void {
    deadLetters.remove(letter.id);
    if (!letter.key) erasures.noteKeylessDeletion();
    if (letter.replaying) failures.clear(letter.asOf);
    settledLetters.add({ id: letter.id, state: 'dropped', key: letter.key, time: deps.clock.now() });
    if (letter.trigger !== UNSENDABLE) deviations.add(inboxIdOf(letter), letter.time, { kind: 'dropped' });
  }

  const withLetter = <Result>(id: string, act: (letter: WholeDeadLetter) => Result) => {
    const letter = deadLetters.get(id);
    return letter ? act(letter) : null;
  };

  /** Acts only on a letter that is as the operator last saw it. */
  const settle = ({ id, asOf }: z.infer<typeof asSeen>, act: (letter: WholeDeadLetter) => void) =>
    withLetter(id, (letter) => {
      const conflict = (what: string) => new Rejection(`dead letter ${id} ${what}`, { code: 'conflict' });
      const mayInterrupt = act === drop && deps.clock.now() >= timeOfId(letter.asOf) + STALLED_REPLAY_MS;
      if (letter.replaying && !mayInterrupt) {
        throw conflict('is being replayed: wait for the outcome, or drop it once the replay is a minute old');
      }
      if (asOf && letter.asOf > asOf) {
        throw conflict(`has been replayed${letter.replaying ? '' : ' and has failed again'} since you read it`);
      }
      act(letter);
      return { id };
    });

  function outcomeOf(id: string): LetterOutcome | null {
    const about = ({ key }: { key: string }) => ({ id, service: deps.service.name, key: key || null });
    const letter = deadLetters.get(id);
    if (letter?.replaying)
      return { ...about(letter), state: 'replaying', error: failures.get(letter.asOf)?.reason || undefined };
    if (letter) return { ...about(letter), state: 'dead' };
    const settled = settledLetters.get(id);
    return settled ? { ...about(settled), state: settled.state } : null;
  }

  return {
    listLetters: query('runtime.listLetters', filter.extend({ replaying: z.boolean().optional() }), (wanted) =>
      deadLetters.list(wanted).map(present),
    ),
    groupLetters: query('runtime.groupLetters', z.object({}), () => deadLetters.groups()),
    countLetters: query('runtime.countLetters', filter.pick({ cause: true }), ({ cause }) => ({
      ...deadLetters.tally(cause),
      replaying: deadLetters.replayingCount,
    })),
    letterOutcome: query('runtime.letterOutcome', byId, ({ id }) => outcomeOf(id)),
    showLetter: query('runtime.showLetter', byId, ({ id }) => withLetter(id, present)),
    replayLetter: command('runtime.replayLetter', asSeen.extend({ edited: z.unknown().optional() }), {}, (input) =>
      settle(input, (letter) => replay(letter, input.edited)),
    ),
    dropLetter: command('runtime.dropLetter', asSeen, {}, (input) => settle(input, drop)),
    /** One page at a time. `last` is the `before` of the next page. */
    settleLetters: command(
      'runtime.settleLetters',
      filter.extend({ action: z.enum(['replay', 'drop']) }),
      {},
      (input) => {
        const page = deadLetters.list(input).map(({ id }) => id);
        for (const id of page) withLetter(id, input.action === 'replay' ? replay : drop);
        return { count: page.length, last: page.at(-1) };
      },
    ),
  };
}
