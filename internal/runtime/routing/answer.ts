import { isEventType } from '../../../streams/event.ts';
import { Rejection } from '../api/errors.ts';
import type { Command, Query } from '../api/handlers.ts';
import { intakeOf } from './intake.ts';
import type { DeclaredRoute } from './table.ts';

/** The call that serves a route. For an event, it is a command of the service in the gateway's process. */
export const callOf = ({ target }: DeclaredRoute): Command | Query => (isEventType(target) ? intakeOf(target) : target);

export const successOf = ({ target }: DeclaredRoute): number => (isEventType(target) ? 202 : 200);

/** A route's body for a call's result. A query without a result has found nothing. */
export function bodyFor(call: Command | Query, result: unknown): unknown {
  if (result == null && call.kind === 'query') throw new Rejection('nothing was found', { code: 'not_found' });
  return result ?? null;
}
