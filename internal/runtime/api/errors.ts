import { inspect } from 'node:util';

/** A problem that the operator can fix: commands print its message alone, on one line. */
export class UserError extends Error {}

/** A service that was called has failed by a mistake in its own code. Its log has the stack. */
export class InternalError extends UserError {
  override readonly name = 'InternalError';
}

/** Trying again cannot help. An event is dead-lettered at once; a caller gets the code and the message. */
export class Rejection extends Error {
  override readonly name = 'Rejection';
  readonly code: string;
  readonly field: string | undefined;

  constructor(message: string, { code = 'invalid', field }: { code?: string; field?: string | undefined } = {}) {
    super(message);
    this.code = code;
    this.field = field;
  }
}

export const LONGEST_DELAY = 365 * 86_400_000;
/** Events are kept until they are handled, so the other side must not be able to put one off for long. */
const LONGEST_RETRY_AFTER = 3_600_000;

/** A failed attempt that knows how long to wait before the next. */
export class RetryLater extends Error {
  override readonly name = 'RetryLater';
  readonly delay: number;

  constructor(message: string, delay = 0) {
    super(message);
    if (!(Math.abs(delay) <= LONGEST_DELAY)) {
      throw new RangeError(`RetryLater takes milliseconds, up to a year, and not ${delay} (${message})`);
    }
    this.delay = delay;
  }
}

/** The error for an HTTP answer that calls for another attempt, honouring its `Retry-After` in seconds or as a date. */
export function failedAttempt(message: string, retryAfter: string | string[] | null | undefined): RetryLater {
  const asked = String(retryAfter ?? '').trim();
  const delay = /^\d+$/.test(asked) ? Number(asked) * 1000 : Date.parse(asked) - Date.now() || 0;
  return new RetryLater(message, Math.max(0, Math.min(delay, LONGEST_RETRY_AFTER)));
}

/** The other side cannot be reached, which is no message's fault, so no attempt is spent. */
export class Unavailable extends Error {
  override readonly name = 'Unavailable';
}

/** The broker had nobody to deliver a request to, so the request has had no effect. */
export class NoResponders extends Unavailable {}

/** A stream has reached its size limit, and takes events again once some have been pruned. */
export class StreamFull extends Unavailable {}

// Told apart by name, as a user's service may have loaded its own copy of this package.
const isNamed = (error: unknown, name: string) => error instanceof Error && error.name === name;
export const isRejection = (error: unknown): error is Rejection => isNamed(error, 'Rejection');
export const isRetryLater = (error: unknown): error is RetryLater => isNamed(error, 'RetryLater');
export const isUnavailable = (error: unknown): error is Unavailable => isNamed(error, 'Unavailable');

const GROUP = Symbol.for('quadrille.group');
const LONGEST_GROUP = 4000;

/**
 * Names the group of the dead letter that this error may lead to, and returns the error, to be thrown. Without it,
 * dead letters are grouped by their subject and the pattern of their reason.
 */
export function inGroup(group: string, thrown: unknown): Error {
  const error = thrown instanceof Error ? thrown : new Error(messageOf(thrown));
  Reflect.defineProperty(error, GROUP, { value: String(group), configurable: true });
  return error;
}

/** The group that the error names, or else the nearest of its causes. It never throws. */
export function groupOf(error: unknown, depth = 0): string | undefined {
  try {
    if (!(error instanceof Error) || depth === MAX_CAUSES) return undefined;
    const group: string | undefined = Reflect.get(error, GROUP);
    return group?.trim().slice(0, LONGEST_GROUP) || groupOf(error.cause, depth + 1);
  } catch {
    return undefined;
  }
}

const STATUS_OF_CODE = new Map([
  ['not_found', 404],
  ['conflict', 409],
  ['too_large', 413],
  ['key_reused', 422],
  ['internal', 500],
  ['not_implemented', 501],
]);

/** The HTTP status that stands for an error, over NATS too. */
export function statusCodeOf(error: unknown): number {
  if (isRejection(error)) return STATUS_OF_CODE.get(error.code) ?? 400;
  return isUnavailable(error) ? 503 : 500;
}

const MAX_CAUSES = 8;
const MAX_INSPECTED_LENGTH = 1000;

/** Says what was thrown and what caused it, whatever kind of value it is. It never throws. */
export function messageOf(error: unknown): string {
  try {
    return describe(error, new Set());
  } catch {
    return 'an error that cannot be read';
  }
}

function describe(error: unknown, seen: Set<unknown>): string {
  if (typeof error !== 'object' || error === null) return String(error) || 'an empty string was thrown';
  if (seen.has(error) || seen.size === MAX_CAUSES) return '';
  seen.add(error);
  if (!(error instanceof Error)) {
    return inspect(error, { breakLength: Number.POSITIVE_INFINITY, compact: true }).slice(0, MAX_INSPECTED_LENGTH);
  }
  const message = error.message ? describe(error.message, seen) : '';
  const causes = [...(error instanceof AggregateError ? error.errors : []), error.cause]
    .map((cause) => (cause === undefined || cause === null ? '' : describe(cause, seen)))
    .filter((cause) => !message.includes(cause));
  const text = [message, [...new Set(causes)].join('; ')].filter(Boolean).join(': ');
  return text || String((error as NodeJS.ErrnoException).code ?? error.name);
}
