// A deploy that renames a gated event would strand the events that are under way, or let them pass unexamined.
import { covers } from '../../../streams/topology.ts';
import { UserError } from '../api/errors.ts';
import { isGateOf } from '../api/gates.ts';
import type { Service } from '../api/service.ts';
import type { Database } from './database.ts';
import { GateRequests } from './gate-requests.ts';
import { HeldEvents } from './held-events.ts';
import { memberNamed, NO_MEMBERSHIP } from './membership.ts';
import type { Metadata } from './metadata.ts';

/** Call before anything in the store is changed for this version of the service, so that going back loses nothing. */
export function refuseToStrand(db: Database, metadata: Metadata, service: Service): void {
  const { name, handlers, gates = [] } = service;
  const isHandled = (subject: string) => handlers.some((it) => 'event' in it && covers(it.event.type, subject));
  const unhandled = new HeldEvents(db).subjects.find((subject) => !isHandled(subject));
  if (unhandled) {
    throw new UserError(
      `${name} holds ${unhandled} events until their gates answer, and no longer has a handler for them. ` +
        'Keep that handler until "quadrille status" shows none waiting.',
    );
  }
  const earlier = memberNamed(metadata.get('membership') ?? NO_MEMBERSHIP, name)?.gates ?? [];
  const added = gates.find(({ type }) => !earlier.some((gate) => gate.type === type));
  const isOwed = ({ type, since }: (typeof earlier)[number]) =>
    new GateRequests(db).hasUnanswered(type, Math.max(since, metadata.get('forgotten') ?? 0));
  const dropped = added && earlier.find((gate) => !isGateOf(service, gate.type) && isOwed(gate));
  if (dropped) {
    throw new UserError(
      `${name} has become a gate of ${added.type} in place of ${dropped.type}, whose unanswered events would go ahead ` +
        'without it. Let it be a gate of both until "quadrille status" shows none waiting.',
    );
  }
}
