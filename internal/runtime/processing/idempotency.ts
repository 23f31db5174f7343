import { createHash } from 'node:crypto';
import { systemClock } from '../api/clock.ts';
import { Rejection } from '../api/errors.ts';
import { attempt } from '../api/schema-input.ts';
import type { AnswerId, Answers } from '../store/answers.ts';

const MAX_KEY_LENGTH = 256;
const RETRY_KEY_PREFIX = 'quadrille-retry-';

/** A key for a command that came without one, so that it can be sent again during a handover. */
export const newRetryKey = (): string => RETRY_KEY_PREFIX + systemClock.newId();

/** No handler sees such a key, and its answer is kept only briefly. */
export const isRetryKey = (key: string): boolean => key.startsWith(RETRY_KEY_PREFIX);

/** Refuses a key that is too long, or that a header would not carry unchanged. */
export function assertIdempotencyKey(key: string): void {
  if (typeof key === 'string' && key.length <= MAX_KEY_LENGTH && /^\S(.*\S)?$/.test(key)) return;
  throw new Rejection(
    `Idempotency-Key: must be one line of 1 to ${MAX_KEY_LENGTH} characters, with no space at its ends`,
  );
}

/** Throws on an object, such as a Set, whose JSON would not tell it from another. */
function withSortedKeys(_name: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) throw new TypeError('not a plain object');
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/**
 * Two requests are the same if they were sent alike, or if the schema reads them alike. Neither test would do alone: a
 * default may be random, and a sender may spell out a default.
 */
export const fingerprintsOf = (subject: string, forms: { sent: unknown; read: unknown }): string[] =>
  Object.entries(forms).flatMap(([form, value]) => {
    const json =
      value === undefined ? undefined : attempt(() => JSON.stringify([form, subject, value], withSortedKeys));
    return json ? createHash('sha256').update(json.value).digest('base64url').slice(0, 22) : [];
  });

/** The answer that this request has already had, if any. Throws if its key was used for another request. */
export function earlierAnswer(answers: Answers, id: AnswerId, fingerprints: string[]): string | undefined {
  const earlier = answers.get(id);
  if (earlier?.json === '') {
    throw new Rejection('this Idempotency-Key was used for something that has been erased', { code: 'conflict' });
  }
  if (!earlier || fingerprints.some((one) => earlier.fingerprints.includes(one))) return earlier?.json;
  throw new Rejection('this Idempotency-Key was used for a different request', { code: 'key_reused' });
}
