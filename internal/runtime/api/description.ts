import type { EventType } from '../../../streams/event.ts';
import {
  answersFilter,
  type ConsumerFilter,
  consumerFilter,
  replaySubject,
  streamOf,
} from '../../../streams/topology.ts';
import { actsOutside, answersTo, waitsForGates } from './gates.ts';
import type { Effects, Handler } from './handlers.ts';
import { jsonSchemaOf } from './json-schema.ts';
import { type Service, triggerOf } from './service.ts';

/** A declaration as plain JSON, which is how the registry, the flow check and the console know a service. */
export interface ServiceDescription {
  /** Absent from the description of a service that last ran at format 1. */
  format?: number;
  name: string;
  /** The own name of a service that runs in the place of `name`. */
  replacement?: string | undefined;
  summary: string;
  /** The types of the events that wait for its approval. */
  gates?: string[];
  handlers: HandlerDescription[];
  events: EventDescription[];
}

export interface HandlerDescription {
  kind: Handler['kind'];
  /** A subject, `timer:<name>` or `start`. */
  trigger: string;
  emits: string[];
  sets: string[];
  notifies: string[];
  awaits: string[];
  undoneBy: string[];
  bounded?: string | undefined;
  /** If it waits for its event's gates: the types of their approval and their veto. */
  answers?: string[];
  /** A schedule's cron expression, with its time zone. */
  schedule?: string;
  ungated?: boolean;
}

export interface EventDescription {
  type: string;
  summary: string;
  /** Null if it has none. Absent before format 4. */
  key?: string | null;
  version: number;
  /** The versions that it has an upgrade from. Absent before format 3. */
  upgrades?: number[];
  /** It is passed on unread, in any version. */
  opaque?: boolean;
  external: boolean;
  outcome: boolean;
  failure: boolean;
  /** JSON Schema, draft 7. */
  schema: Record<string, unknown>;
}

const effectsOf = (handler: Handler): Effects => (handler.kind === 'query' ? {} : handler);
const types = (events: readonly EventType[] = []) => events.map((event) => event.type);

export function describeHandlers(service: Service): HandlerDescription[] {
  return service.handlers.map((handler) => {
    const { emits, sets = [], notifies = [], awaits, undoneBy, bounded } = effectsOf(handler);
    return {
      kind: handler.kind,
      trigger: triggerOf(service.name, handler),
      emits: types(emits),
      sets: sets.map((timer) => timer.name),
      notifies: [...notifies],
      awaits: types(awaits),
      undoneBy: types(undoneBy),
      bounded,
      ...('event' in handler && handler.ungated && { ungated: true }),
      ...(waitsForGates(service, handler) && { answers: answersTo(handler.event) }),
      ...(handler.kind === 'schedule' && {
        schedule: `${handler.schedule.cron} (${handler.schedule.timeZone ?? 'UTC'})`,
      }),
    };
  });
}

export function describe(service: Service): ServiceDescription {
  const events = service.handlers.flatMap((handler) => [
    ...('event' in handler ? [handler.event] : []),
    ...(effectsOf(handler).emits ?? []),
  ]);
  return {
    format: 4,
    name: service.name,
    ...(service.replacement && { replacement: service.replacement.name }),
    summary: service.summary ?? '',
    ...(service.gates?.length && { gates: types(service.gates) }),
    handlers: describeHandlers(service),
    events: [...new Map(events.map((event) => [event.type, event])).values()].map(describeEvent),
  };
}

const describeEvent = (event: EventType): EventDescription => ({
  type: event.type,
  summary: event.summary,
  key: event.key ?? null,
  version: event.version ?? 1,
  upgrades: Object.keys(event.upgrades ?? {}).map(Number),
  ...(event.opaque && { opaque: true }),
  external: event.external ?? false,
  outcome: event.outcome ?? false,
  failure: event.failure ?? false,
  schema: jsonSchemaOf(event.data),
});

export type Declared = Pick<ServiceDescription, 'name' | 'handlers'>;

/** Whether the service would act on an event without waiting for its gates, as its own declaration of it has none. */
export const ignoresGatesOf = (
  type: string,
  { gates, handlers }: Pick<ServiceDescription, 'gates' | 'handlers'>,
): boolean =>
  !gates?.includes(type) &&
  handlers.some((handler) => handler.trigger === type && actsOutside(handler) && !handler.answers && !handler.ungated);

/** The subjects for which a service has durable consumers. */
export const consumedSubjects = (service: Declared): string[] =>
  consumerFilters(service).flatMap(({ subjects }) => subjects);

/**
 * A service's synchronous handlers share one consumer on each stream, so they get its events in order. An asynchronous
 * handler has its own, so that slow work holds nothing else up. So have the answers of gates.
 */
export function consumerFilters({ name, handlers }: Declared): ConsumerFilter[] {
  const groups = new Map<string, [string, ...string[]]>();
  for (const { kind, trigger } of handlers) {
    if (kind !== 'event' && kind !== 'async') continue;
    const group = kind === 'event' ? streamOf(trigger) : trigger;
    groups.set(group, [...(groups.get(group) ?? []), trigger]);
  }
  groups.set('replays', [replaySubject(name)]);
  const answers = new Map<string, [string, ...string[]]>();
  for (const type of new Set(handlers.flatMap((handler) => handler.answers ?? []))) {
    answers.set(streamOf(type), [...(answers.get(streamOf(type)) ?? []), type]);
  }
  return [
    ...[...groups.values()].map((subjects) => consumerFilter(name, subjects)),
    ...[...answers.values()].map((subjects) => answersFilter(name, subjects)),
  ];
}

/** The consumer that delivers one of a service's subjects. */
export const consumerFor = (service: Declared, subject: string): ConsumerFilter =>
  consumerFilters(service).find(({ subjects }) => subjects.includes(subject)) ??
  consumerFilter(service.name, [subject]);

export const declarationOf = (service: Service): Declared => ({
  name: service.name,
  handlers: describeHandlers(service),
});

/** The subjects that a service publishes to streams. */
export const emittedSubjects = ({ name, handlers }: Declared): string[] => [
  ...new Set(handlers.flatMap(({ emits }) => emits)),
  replaySubject(name),
];
