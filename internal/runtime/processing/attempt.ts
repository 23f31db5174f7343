import { retryDelay } from '../../../streams/topology.ts';
import { groupOf, isRejection, isRetryLater, messageOf } from '../api/errors.ts';
import type { Span } from '../api/telemetry.ts';
import type { StoreFault } from '../store/database.ts';
import type { Failure } from '../store/failures.ts';
import type { Job } from './committer.ts';
import type { Dependencies } from './dependencies.ts';
import { eraseKey } from './erasing.ts';
import { type AckHandle, isErased, type Task } from './tasks.ts';

export type AttemptDependencies = Pick<
  Dependencies,
  'service' | 'store' | 'clock' | 'policy' | 'log' | 'tracer' | 'tally'
>;

export const FULL_DISK_DELAY = 2000;

/** Runs in the transaction, and may return something to do after it. */
export type Effect = (span: Span | undefined) => (() => void) | undefined;

type Result =
  | { kind: 'handled' | 'repeat'; after?: (() => void) | undefined }
  | { kind: 'failed'; error: unknown; attempts: number; delay: number }
  | { kind: 'dead'; error: unknown; attempts: number };

/** One attempt at a task. It commits the effect, a retry or a dead letter, and only then answers the broker. */
export class Attempt implements Job {
  readonly span: Span | undefined;
  readonly #deps: AttemptDependencies;
  readonly #task: Task;
  readonly #ackHandle: AckHandle;
  readonly #effect: Effect;
  #result: Result = { kind: 'repeat' };

  constructor(deps: AttemptDependencies, task: Task, ackHandle: AckHandle, effect: Effect) {
    this.#deps = deps;
    this.#task = task;
    this.#ackHandle = ackHandle;
    this.#effect = effect;
    this.span = deps.tracer?.start({
      service: deps.service.name,
      name: task.metadata.type,
      kind: 'consumer',
      parent: task.metadata.traceparent,
      attributes: {
        'messaging.message.id': task.metadata.id,
        'messaging.message.conversation_id': task.metadata.correlationid,
      },
    });
  }

  get willRetry(): boolean {
    return this.#result.kind === 'failed';
  }

  run(): void {
    const fresh = this.#task.claim() && !isErased(this.#deps.store, this.#task);
    this.#result = fresh ? { kind: 'handled', after: this.#effect(this.span) } : { kind: 'repeat' };
    if (fresh) this.#task.conclude?.();
    this.#deps.store.failures.clear(this.#task.id);
    if (fresh && this.#task.erases) eraseKey(this.#deps, this.#task.key);
  }

  recover(error: unknown): void {
    const { store, clock } = this.#deps;
    const earlier = failureSoFar(this.#deps, this.#task);
    const attempts = earlier.attempts + 1;
    const reason = messageOf(error).slice(0, 4000);
    if (isLastAttempt(this.#deps, this.#task, attempts, error)) {
      this.#deadLetter(reason, groupOf(error), attempts);
      this.#result = { kind: 'dead', error, attempts };
    } else {
      const asked = isRetryLater(error) ? Math.ceil(error.delay) || 0 : 0;
      const delay = Math.max(asked, retryDelay(attempts, retryOf(this.#deps, this.#task.trigger)?.maxDelay));
      store.failures.save({ ...earlier, attempts, crashes: 0, reason, retryAt: clock.now() + delay });
      this.#result = { kind: 'failed', error, attempts, delay };
    }
  }

  settle(fault?: StoreFault): void {
    const result = this.#result;
    this.span?.end(fault ?? ('error' in result ? result.error : undefined));
    if (fault) {
      this.#ackHandle.retry(FULL_DISK_DELAY);
      return;
    }
    if ('after' in result) result.after?.();
    if (result.kind === 'failed') this.#ackHandle.retry(result.delay);
    else this.#ackHandle.done();
    if (result.kind !== 'repeat') this.#report(result);
  }

  #deadLetter(reason: string, group: string | undefined, attempts: number): void {
    const { store, clock } = this.#deps;
    const { id, trigger, metadata, payload, replayOf, edited } = this.#task;
    store.failures.clear(id);
    const origin = this.#task.claimAsDead();
    if (!origin) return;
    const asOf = store.ids.next();
    const first = {
      id: asOf,
      eventId: metadata.id,
      eventTime: metadata.time,
      key: metadata.subject,
      trigger,
      subject: metadata.type,
      payload,
    };
    const total = attempts + (replayOf?.attempts ?? 0);
    // The letter keeps its own payload, so it also keeps the reason why that failed.
    const failure =
      replayOf && edited !== undefined
        ? { group: replayOf.cause, failedEdit: { data: edited, reason } }
        : { group, reason };
    store.deadLetters.add({
      reason,
      ...(replayOf ?? first),
      ...failure,
      origin,
      asOf,
      attempts: total,
      time: clock.now(),
    });
  }

  #report(result: Result): void {
    const { tally, log, clock } = this.#deps;
    const counts = tally.of(this.#task.trigger);
    tally.lastActive = clock.now();
    if (!('error' in result)) {
      counts.handled++;
      if (log.level === 'debug') log.debug(this.#logFields(), 'handled');
      return;
    }
    const { error, attempts } = result;
    const fields = { ...this.#logFields(), attempts, reason: messageOf(error).slice(0, 1000) };
    tally.noteFailure(this.#task.trigger, error);
    if (result.kind === 'failed') {
      log.warn({ ...fields, retryInMs: result.delay }, 'attempt failed');
    } else {
      counts.deadLettered++;
      log.error(
        { ...fields, ...(error instanceof Error && !isRejection(error) && { stack: error.stack }) },
        'dead letter',
      );
    }
  }

  #logFields() {
    const { id, type, correlationid, causationid, traceparent } = this.#task.metadata;
    return { type, eventId: id, correlationid: correlationid || id, causationid: causationid ?? id, traceparent };
  }
}

type RetryDependencies = Pick<Dependencies, 'service' | 'policy'>;

function retryOf({ service }: RetryDependencies, trigger: string) {
  return service.handlers.filter((handler) => handler.kind === 'async').find(({ event }) => event.type === trigger)
    ?.retry;
}

export const isLastAttempt = (deps: RetryDependencies, { trigger }: Task, attempt: number, error: unknown): boolean =>
  isRejection(error) || attempt >= (retryOf(deps, trigger)?.attempts ?? deps.policy.maxDeliver);

export function failureSoFar({ store, clock }: Pick<Dependencies, 'store' | 'clock'>, { id, metadata }: Task): Failure {
  const none = { attempts: 0, crashes: 0, reason: '', retryAt: 0 };
  return store.failures.get(id) ?? { id, key: metadata.subject, subject: metadata.type, since: clock.now(), ...none };
}
