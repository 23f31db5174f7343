import { sourceOf } from '../../../streams/envelope.ts';
import { cellNames } from '../../../streams/jetstream.ts';
import type { EventDescription, ServiceDescription } from '../../runtime/api/description.ts';
import { VERSION } from '../../runtime/version.ts';
import { eventsOf, listens, unique } from './graph.ts';

/** AsyncAPI allows no `*` or `>` in a key, and no event type has two dots in a row. */
const keyOf = (type: string) => type.replaceAll('*', '.any').replace('>', '.all');

const text = (description: string) => ({ type: 'string', description });

/** The events as AsyncAPI 3: a channel for each, and an operation for each service that sends or receives it. */
export function asyncApiOf(services: ServiceDescription[], cell: string | undefined, title = 'Quadrille') {
  const events = [...eventsOf(services).values()];
  const each = <T>(describe: (event: EventDescription, key: string) => T) =>
    Object.fromEntries(events.map((event) => [keyOf(event.type), describe(event, keyOf(event.type))]));
  return {
    asyncapi: '3.0.0',
    info: { title, version: VERSION, description: 'The events of the flow, on NATS JetStream.' },
    defaultContentType: 'application/cloudevents+json',
    channels: each(({ type, summary }, key) => ({
      address: cellNames(cell).subject(type),
      summary,
      messages: { event: { $ref: `#/components/messages/${key}` } },
    })),
    operations: Object.fromEntries(services.flatMap(operationsOf)),
    components: { messages: each(messageOf), schemas: each(schemaOf) },
  };
}

function operationsOf({ name, handlers }: ServiceDescription) {
  const subjects = {
    receive: handlers.filter(listens).map(({ trigger }) => trigger),
    send: unique(handlers.flatMap(({ emits }) => emits)),
  };
  return Object.entries(subjects).flatMap(([action, types]) =>
    types.map((type) => {
      const operation = { action, channel: { $ref: `#/channels/${keyOf(type)}` }, tags: [{ name }] };
      return [`${name}.${action}.${keyOf(type)}`, operation] as const;
    }),
  );
}

function messageOf({ type, summary, version, external }: EventDescription, key: string) {
  const data = { $ref: `#/components/schemas/${key}` };
  const envelope = {
    type: 'object',
    required: ['specversion', 'id', 'source', 'type', 'data'],
    properties: {
      specversion: { const: '1.0' },
      id: text('A repeat of an id has no effect'),
      source: text(sourceOf('<service>')),
      type: /[*>]/.test(type) ? text('The subject') : { const: type },
      subject: text("What the event is about, such as an order's id"),
      time: { type: 'string', format: 'date-time' },
      correlationid: text('The same for all events of one saga'),
      causationid: text('The id of the event or request that led to this one'),
      traceparent: text('W3C trace context'),
      schemaversion: { type: 'integer', description: `Of the data, and now ${version}` },
      data,
    },
  };
  return { name: type, summary, payload: external ? { anyOf: [data, envelope] } : envelope };
}

/** A recursive schema refers to its own root, which is now within this document. */
function schemaOf({ schema: { $schema: _, ...schema } }: EventDescription, key: string): unknown {
  return JSON.parse(JSON.stringify(schema), (name, value) =>
    name === '$ref' && typeof value === 'string' ? value.replace(/^#/, `#/components/schemas/${key}`) : value,
  );
}
