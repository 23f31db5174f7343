// Questions about a set of declarations, for the check, the diagrams and the trace.
import { covers } from '../../../streams/topology.ts';
import type { EventDescription, HandlerDescription, ServiceDescription } from '../../runtime/api/description.ts';

/** One handler of one service. */
export interface Step extends HandlerDescription {
  service: string;
}

export const stepsOf = (services: ServiceDescription[]): Step[] =>
  services.flatMap(({ name, handlers }) =>
    handlers.filter(({ kind }) => kind !== 'query').map((handler) => ({ ...handler, service: name })),
  );

export const listens = ({ kind }: HandlerDescription): boolean => kind === 'event' || kind === 'async';

export const hears = (handler: HandlerDescription, type: string): boolean =>
  listens(handler) && covers(handler.trigger, type);

/** Whether this is a gate's answer for which the handler waits. */
export const waitsFor = ({ answers }: HandlerDescription, type: string): boolean => answers?.includes(type) ?? false;

/** The name that its author gave it, which for a replacement is not the one that it runs under. */
export const ownName = ({ name, replacement }: ServiceDescription): string => replacement ?? name;

/** For a list of services. */
export const titleOf = ({ name, replacement }: Pick<ServiceDescription, 'name' | 'replacement'>): string =>
  replacement ? `${replacement} (in place of ${name})` : name;

/** The name of the timer or join that sets a handler off. */
export const timerOf = ({ kind, trigger }: HandlerDescription): string | undefined =>
  kind === 'timer' || kind === 'join' ? trigger.slice(trigger.indexOf(':') + 1) : undefined;

/** Whether one step can set another off: with an event, or with a timer or join of their own service. */
export const leadsTo = (from: Step, to: Step): boolean =>
  from.emits.some((type) => hears(to, type)) ||
  (from.service === to.service && from.sets.some((timer) => timer === timerOf(to)));

/** Each event once. The emitter's description counts, unless it has no schema, and a mark counts whoever has made it. */
export function eventsOf(services: ServiceDescription[]): Map<string, EventDescription> {
  const events = new Map<string, EventDescription>();
  for (const { handlers, events: declared } of services) {
    for (const event of declared) {
      const known = events.get(event.type) ?? event;
      const emitted = handlers.some(({ emits }) => emits.includes(event.type));
      events.set(event.type, {
        ...(hasSchema(event) && (emitted || !hasSchema(known)) ? event : known),
        external: known.external || event.external,
        outcome: known.outcome || event.outcome,
        failure: known.failure || event.failure,
      });
    }
  }
  return events;
}

export const hasSchema = ({ schema }: EventDescription) => Object.keys(schema).some((keyword) => keyword !== '$schema');

export const unique = <T>(items: T[]): T[] => [...new Set(items)];
