// The commands by which the gateway stores the events that its routes take. Its outbox then publishes them.
import { z } from 'zod';
import type { EventType } from '../../../streams/event.ts';
import { type Command, command } from '../api/handlers.ts';
import { defineService, type Service } from '../api/service.ts';
import { normalised } from '../api/wire.ts';
import { keyIn } from '../processing/incoming.ts';
import { type DeclaredRoute, isEventRoute } from './table.ts';

/** What a route answers once it has stored an event. */
export const receipt = z.object({
  type: z.string(),
  key: z.string().optional().describe('What the event is about, as a trace takes it'),
});

export function intakeOf(event: EventType): Command {
  const input = z.unknown().transform((json) => normalised(event.data, json));
  // The data is already JSON that fits the schema, which `emit` would try to encode again.
  const checked = { ...event, data: z.unknown() };
  return command(`publish.${event.type}`, input, { emits: [event] }, (data, { emit }) => {
    emit(checked, data);
    return { type: event.type, key: keyIn(event, data) };
  });
}

export const INTAKE: Service = {
  name: 'gateway',
  summary: "Stores the events that the application's routes take, before they are answered.",
  handlers: [],
};

/** The service, with a command for each event of these routes. */
export function withIntake(service: Service, routes: readonly DeclaredRoute[]): Service {
  const events = new Map(routes.filter(isEventRoute).map(({ target }) => [target.type, target]));
  return defineService({ ...service, handlers: [...service.handlers, ...[...events.values()].map(intakeOf)] });
}
