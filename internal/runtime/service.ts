import { callSubject } from '../../streams/topology.ts';
import type { Command, Handler, Query } from './handlers.ts';

export interface Service {
  readonly name: string;
  readonly summary?: string;
  /** Whether a new store reads the events that the stream still holds. `history` if absent. */
  readonly startFrom?: 'history' | 'now';
  /** SQL scripts, each applied once and in order. Add to the end; never edit one that has run. */
  readonly migrations?: readonly string[];
  readonly handlers: readonly Handler[];
}

export const SERVICE_NAME = /^[a-z][a-z0-9-]{0,39}$/;

export function defineService(service: Service): Service {
  if (!SERVICE_NAME.test(service.name)) {
    throw new Error(`${JSON.stringify(service.name)} is not a service name: use up to 40 of a-z, 0-9 and "-"`);
  }
  const triggers = service.handlers.map((handler) => triggerOf(service.name, handler));
  const doubled = triggers.find((trigger, i) => triggers.indexOf(trigger) !== i);
  if (doubled) throw new Error(`${service.name} has two handlers for ${doubled}`);
  return service;
}

export const timerTrigger = (timer: string): string => `timer:${timer}`;

export const subjectOfCall = (service: string, call: Command | Query): string =>
  (call.kind === 'command' && call.subject) || callSubject(service, call.name);

/** The one name for what sets a handler off: a subject, a timer or the start. */
export function triggerOf(service: string, handler: Handler): string {
  if (handler.kind === 'start') return 'start';
  if ('event' in handler) return handler.event.type;
  return 'timer' in handler ? timerTrigger(handler.timer.name) : subjectOfCall(service, handler);
}
