import { assertFields, mistake, overlap } from '../../../streams/declaring.ts';
import type { EventType } from '../../../streams/event.ts';
import { callSubject, covers } from '../../../streams/topology.ts';
import type { Reader } from './context.ts';
import { checkGates } from './gates.ts';
import { type Command, type Handler, hasSideEffects, type Query } from './handlers.ts';
import { checkHandler } from './validate-handler.ts';

export interface Service {
  readonly name: string;
  readonly summary?: string;
  /** Whether a new store reads the events that the stream still holds. `history` if absent. */
  readonly startFrom?: 'history' | 'now';
  /** The events that wait for this service's approval. */
  readonly gates?: readonly EventType[];
  /** One of the application's services. This one then runs in its place: on its store, and under its name. */
  readonly replaces?: string;
  /** @internal Set by `inPlace`: the service's own name, and the migrations of the one that it replaces. */
  readonly replacement?: { readonly name: string; readonly inherited: readonly string[] };
  /** @internal Under failover, called once the store is locked, even in a copy that only stands by. An error is logged. */
  onCopyStart?(): void;
  /** SQL scripts, each applied once and in order. Add to the end; never edit one that has run. */
  readonly migrations?: readonly string[];
  readonly handlers: readonly Handler[];
  /** True while it holds something in memory that it would lose if `--idle` stopped it. */
  staysAwake?(db: Reader): boolean;
  /** Called for each status and each scrape of the metrics, so it must be quick. */
  health?(db: Reader): Health;
}

/** What a service says about its own work. */
export interface Health {
  /** Sentences for an operator. While there are any, the system is not healthy. */
  attention?: string[];
  /** Each becomes the metric `quadrille_app_<name>`. */
  gauges?: { name: string; help: string; value: number }[];
}

export const SERVICE_NAME = /^[a-z][a-z0-9-]{0,39}$/;

export function defineService(service: Service): Service {
  if (typeof service !== 'object') mistake('defineService takes one object: { name, handlers }');
  const { name, startFrom = 'history', migrations = [], handlers, staysAwake, health } = service;
  if (typeof name !== 'string' || !SERVICE_NAME.test(name)) {
    mistake(`${JSON.stringify(name)} is not a service name: use up to 40 of a-z, 0-9 and "-", starting with a letter`);
  }
  assertFields(name, service, [
    'name',
    'summary',
    'startFrom',
    'gates',
    'replaces',
    'migrations',
    'handlers',
    'staysAwake',
    'health',
  ]);
  if (startFrom !== 'history' && startFrom !== 'now') mistake(`${name}: startFrom must be "history" or "now"`);
  if (
    service.replaces !== undefined &&
    !(typeof service.replaces === 'string' && SERVICE_NAME.test(service.replaces))
  ) {
    mistake(`${name}: replaces must be the name of a service`);
  }
  if (!Array.isArray(migrations) || migrations.some((script) => typeof script !== 'string')) {
    mistake(`${name}: migrations must be a list of SQL scripts`);
  }
  if (staysAwake && typeof staysAwake !== 'function') mistake(`${name}: staysAwake must be a function`);
  if (health && typeof health !== 'function') mistake(`${name}: health must be a function`);
  if (!Array.isArray(handlers)) mistake(`${name}: handlers must be a list`);
  for (const [i, handler] of handlers.entries()) checkHandler(`handler ${i + 1} of ${name}`, handler);
  // An event takes effect once in a service, so of two handlers that it fits only one would get it.
  const triggers = handlers.map((handler) => triggerOf(name, handler));
  for (const [i, trigger] of triggers.entries()) {
    const earlier = triggers.slice(0, i).find((other) => overlap(other, trigger));
    if (earlier) mistake(`${name} has two handlers for ${[...new Set([earlier, trigger])].join(' and ')}`);
  }
  checkGates(service);
  return service;
}

/**
 * The service as it runs. A replacement takes the name of the service that it replaces, and with it the store, the
 * consumers and the subjects, so that the change loses no event and repeats none.
 */
export function inPlace(service: Service, replaced?: Service): Service {
  if (service.replaces === undefined) return service;
  const name = service.replacement?.name ?? service.name;
  const inherited = replaced?.replacement?.inherited ?? replaced?.migrations ?? service.replacement?.inherited ?? [];
  const handlers = (replaced?.handlers ?? []).reduce(withEraser, service.handlers);
  return { ...service, name: service.replaces, handlers, replacement: { name, inherited } };
}

/** The store keeps the replaced service's tables, so a handler that only erases from them goes on running. */
function withEraser(handlers: readonly Handler[], eraser: Handler): readonly Handler[] {
  if (eraser.kind !== 'event' || !eraser.event.erases || hasSideEffects(eraser)) return handlers;
  const own = handlers.find((handler) => 'event' in handler && covers(handler.event.type, eraser.event.type));
  if (!own) return [...handlers, eraser];
  if (own.kind !== 'event' || own.event.type !== eraser.event.type) return handlers;
  const handle: typeof own.handle = (data, context) => {
    eraser.handle(data, context);
    return own.handle(data, context);
  };
  return handlers.map((handler) => (handler === own ? { ...own, handle } : handler));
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
