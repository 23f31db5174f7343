import type { z } from 'zod';

/** One kind of event. Its `type` is also its subject, and the first word of it names its stream. */
export interface EventType<Type extends string = string, Data = unknown> {
  readonly type: Type;
  readonly summary: string;
  /** Readers drop the fields that this schema does not name, so adding one breaks nobody. */
  readonly data: z.ZodType<Data>;
  /** The field of `data` that names what the event is about. Timelines and traces are looked up by it. */
  readonly key?: string;
  /** 1 if absent. Raise it for a change that old readers would misread. */
  readonly version?: number;
  /** `upgrades[n]` turns data of version n into version n + 1. */
  readonly upgrades?: Readonly<Record<number, (old: Record<string, unknown>) => unknown>>;
  /** Comes from outside the system, so no service has to emit it. */
  readonly external?: boolean;
  /** Is meant for whoever cares, so no service has to hear it. */
  readonly outcome?: boolean;
  /** Says that the saga will not succeed, so a step may name it as its undo. */
  readonly failure?: boolean;
  /** @internal For the ambassador: any version is handed over unread, as `{data, envelope}`. */
  readonly opaque?: boolean;
}

export type DataOf<Event> = Event extends EventType<string, infer Data> ? Data : never;

const EVENT_TYPE = /^[a-z][a-z0-9-]*(\.([\w-]+|\*|>$))+$/;

export function defineEvent<const Type extends string, Data>(event: EventType<Type, Data>): EventType<Type, Data> {
  if (!EVENT_TYPE.test(event.type) || event.type.length > 160) {
    throw new Error(
      `${JSON.stringify(event.type)} is not an event type: use dotted words, like "billing.invoice.sent"`,
    );
  }
  if (event.type.startsWith('rpc.')) throw new Error(`"${event.type}" is not an event type: "rpc" is kept for calls`);
  return event;
}
