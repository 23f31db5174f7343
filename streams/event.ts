import type { z } from 'zod';
import { assertFields, isPattern, isSchema, mistake } from './declaring.ts';

/** One kind of event. Its `type` is also its subject, and the first word of it names its stream. */
export interface EventType<Type extends string = string, Data = unknown, Veto = unknown> {
  readonly type: Type;
  readonly summary: string;
  /** Readers drop the fields that this schema does not name, so adding a field is a compatible change. */
  readonly data: z.ZodType<Data>;
  /** The field of `data` that names what the event is about. Timelines and traces are looked up by it. */
  readonly key?: string;
  /** 1 if absent. Raise it for a change that old readers would misread. */
  readonly version?: number;
  /** `upgrades[n]` turns data of version n into version n + 1. */
  readonly upgrades?: Readonly<Record<number, (old: Record<string, unknown>) => unknown>>;
  /** Published from outside the system. `quadrille check` does not require a service to emit it. */
  readonly external?: boolean;
  /** A result for outside consumers. `quadrille check` does not require a service to handle it. */
  readonly outcome?: boolean;
  /** Means that the saga will not succeed. A handler may list it in `undoneBy`. */
  readonly failure?: boolean;
  /** A service that handles or emits it forgets its key for good: no later event about that key reaches a handler. */
  readonly erases?: boolean;
  /** Lets services declare themselves gates of this event. They answer it with one of these two. */
  readonly gate?: { readonly approved: EventType; readonly vetoed: EventType<string, Veto> };
  /** @internal For the ambassador: any version is handed over unread, as `{data, envelope}`. */
  readonly opaque?: boolean;
}

export type DataOf<Event> = Event extends EventType<string, infer Data> ? Data : never;

const EVENT_TYPE = /^[a-z][a-z0-9-]*(\.([\w-]+|\*|>$))+$/;

const FIELDS = [
  'type',
  'summary',
  'data',
  'key',
  'version',
  'upgrades',
  'external',
  'outcome',
  'failure',
  'erases',
  'gate',
];

export const isEventType = (value: unknown): value is EventType => isSchema((value as EventType | undefined)?.data);

export function defineEvent<const Type extends string, Data, Veto = unknown>(
  event: EventType<Type, Data, Veto>,
): EventType<Type, Data, Veto> {
  if (typeof event !== 'object') mistake('defineEvent takes one object: { type, summary, data }');
  const { opaque: _, ...declared } = event;
  const { type, data, key, version = 1, upgrades = {} } = event;
  if (typeof type !== 'string' || !EVENT_TYPE.test(type) || type.length > 160) {
    mistake(`${JSON.stringify(type)} is not an event type: use dotted words, like "billing.invoice.sent"`);
  }
  if (type.startsWith('rpc.')) mistake(`"${type}" is not an event type: "rpc" is kept for calls`);
  assertFields(type, declared, FIELDS);
  if (!isSchema(data)) mistake(`${type} needs a zod schema as its data, like z.object({ id: z.string() })`);
  if (key !== undefined && 'shape' in data && !(key in Object(data.shape))) {
    mistake(`${type} has the key "${key}", which is not a field of its data`);
  }
  if (!Number.isInteger(version) || version < 1) mistake(`${type}: version must be a whole number from 1`);
  for (const [from, upgrade] of Object.entries(upgrades)) {
    if (typeof upgrade === 'function' && Number(from) >= 1 && Number(from) < version) continue;
    mistake(`${type} is at version ${version}, and upgrades[${from}] is not a function for an earlier one`);
  }
  if (event.erases && (!key || event.gate)) mistake(`${type} erases, so it needs a key and can have no gate`);
  if (event.gate !== undefined) checkGate(event, event.gate);
  return event;
}

function checkGate({ type, key }: EventType, gate: NonNullable<EventType['gate']>): void {
  const answers = [gate?.approved, gate?.vetoed];
  if (!answers.every(isEventType)) mistake(`${type}: gate must be { approved, vetoed }, two events from defineEvent`);
  assertFields(`the gate of ${type}`, gate, ['approved', 'vetoed']);
  const types = [type, ...answers.map((answer) => answer.type)];
  if (new Set(types).size < 3 || types.some(isPattern)) {
    mistake(`${type} and the two answers of its gate must be three different events, with no * or >`);
  }
  if (!key || !answers.every((answer) => answer.key)) {
    mistake(`${type} and the two answers of its gate each need a key, by which an answer finds its event`);
  }
}
