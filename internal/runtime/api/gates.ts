// What a service's declaration says about gates: which events it approves, and which of its handlers wait for approval.
import { mistake } from '../../../streams/declaring.ts';
import { type EventType, isEventType } from '../../../streams/event.ts';
import type { Handler, Listener } from './handler-types.ts';

interface Declaration {
  readonly name: string;
  readonly gates?: readonly EventType[];
  readonly handlers: readonly Handler[];
}

/** The types of the two events with which a gate answers this one. */
export const answersTo = ({ gate }: EventType): string[] => (gate ? [gate.approved.type, gate.vetoed.type] : []);

export const isGateOf = ({ gates }: Declaration, type: string): boolean =>
  gates?.some((it) => it.type === type) ?? false;

/** A handler that only keeps records, or sets a deadline, does not act outside its service. */
export const actsOutside = (handler: {
  kind: Handler['kind'];
  emits?: readonly unknown[];
  notifies?: readonly unknown[];
}): boolean => handler.kind === 'async' || Boolean(handler.emits?.length || handler.notifies?.length);

export function waitsForGates(service: Declaration, handler: Handler): handler is Listener {
  if (!('event' in handler) || !handler.event.gate || handler.ungated) return false;
  return (actsOutside(handler) || handler.onVeto !== undefined) && !isGateOf(service, handler.event.type);
}

/** Throws a `TypeError` for a gate that could never answer, or an answer or a hook that would have no effect. */
export function checkGates(service: Declaration): void {
  const { name, gates = [], handlers } = service;
  if (!Array.isArray(gates) || !gates.every(isEventType)) mistake(`${name}: gates must be a list of events`);
  const listeners = handlers.filter((handler) => 'event' in handler);
  const emitted = handlers.flatMap((handler) => ('emits' in handler && handler.emits) || []).map(({ type }) => type);
  for (const event of gates) {
    const { type, gate } = event;
    if (!gate) mistake(`${name} cannot be a gate of ${type}, which is not declared with a "gate"`);
    const handler = listeners.find((listener) => listener.event.type === type);
    if (!handler) mistake(`${name} is a gate of ${type}, so it needs a handler for that event`);
    if (handler.startFrom) mistake(`${name} gets ${type} from when it becomes its gate, so leave startFrom out`);
    if (!emitted.includes(gate.approved.type))
      mistake(`${name} is a gate of ${type}, and never emits ${gate.approved.type}`);
  }
  for (const handler of listeners) {
    const { event, emits = [], ungated, onVeto } = handler;
    const answer = emits.find(({ type }) => answersTo(event).includes(type));
    if (answer && !isGateOf(service, event.type)) {
      mistake(`${name} answers ${event.type} with ${answer.type}, so it must name that event in its "gates"`);
    }
    if (ungated !== undefined && typeof ungated !== 'boolean') mistake(`${name}: ungated must be true or false`);
    if (onVeto && !waitsForGates(service, handler)) {
      mistake(`${name}: onVeto would never run, as its handler of ${event.type} waits for no gate`);
    }
  }
}
