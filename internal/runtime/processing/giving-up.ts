import { groupOf, inGroup, isRejection, messageOf, Rejection } from '../api/errors.ts';
import type { AsyncHandler } from '../api/handlers.ts';
import { type AttemptDependencies, type Effect, failureSoFar, isLastAttempt } from './attempt.ts';
import { type ContextDependencies, runHandler } from './handler-context.ts';
import type { Task } from './tasks.ts';

/** What a failed attempt commits. After the last one that is `onGiveUp`, and a dead letter only if that fails too. */
export const failing =
  (deps: AttemptDependencies & ContextDependencies, handler: AsyncHandler, task: Task, thrown: unknown): Effect =>
  (span) => {
    const attempts = failureSoFar(deps, task).attempts + 1;
    if (!handler.onGiveUp || !isLastAttempt(deps, task, attempts, thrown)) throw thrown;
    const reason = messageOf(thrown);
    const error = thrown instanceof Error ? thrown : new Error(reason, { cause: thrown });
    const data = task.data();
    try {
      const after = runHandler(deps, handler, task, span, (context) => handler.onGiveUp?.(data, context, error));
      return () => {
        after?.();
        deps.tally.noteFailure(task.trigger, thrown);
        const { type, id: eventId } = task.metadata;
        deps.log.warn(
          { type, eventId, attempts, reason: reason.slice(0, 1000) },
          'attempt failed, and onGiveUp has handled that',
        );
      };
    } catch (second) {
      // Throwing the same error again declines to handle it.
      if (second === error) throw error;
      const message = `${reason}; then onGiveUp failed: ${messageOf(second)}`;
      throw inGroup(groupOf(thrown) ?? '', isRejection(thrown) ? new Rejection(message) : new Error(message));
    }
  };
