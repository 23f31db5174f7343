// Whether a replacement does for the other services what the service in whose place it runs did.
import { covers } from '../../../streams/topology.ts';
import type { HandlerDescription, ServiceDescription } from '../../runtime/api/description.ts';
import { hasSideEffects } from '../../runtime/api/handlers.ts';
import type { Finding } from './finding.ts';
import { eventsOf, hears, listens, ownName, stepsOf, unique, waitsFor } from './graph.ts';

type Breach = [severity: Finding['severity'], trigger: string, message: string];

/** `others` are the rest of the flow. What would stop that flow, or bypass a gate, is fatal. */
export function checkContract(
  replacement: ServiceDescription,
  original: ServiceDescription,
  others: ServiceDescription[],
): Finding[] {
  const { name } = original;
  const events = eventsOf([original, ...others]);
  const theirs = stepsOf(others);
  const readersOf = (type: string) =>
    unique(theirs.filter((step) => hears(step, type) || waitsFor(step, type)).map(({ service }) => service));
  const isNeeded = (type: string) => readersOf(type).length > 0;
  const hearers = (type: string) => replacement.handlers.filter((own) => hears(own, type));

  const emitting = unique(original.handlers.flatMap(({ emits }) => emits)).flatMap((type): Breach[] => {
    if (replacement.handlers.some(({ emits }) => emits.includes(type))) return [];
    const { failure, outcome } = events.get(type) ?? {};
    if (!isNeeded(type)) return outcome ? [['warning', type, `it never emits this outcome, as ${name} does.`]] : [];
    const message = `it never emits this, and ${readersOf(type).join(' and ')} would get it from ${name}. Emit it.`;
    return [[failure ? undefined : 'fatal', type, message]];
  });

  function hearing(handler: HandlerDescription): Breach[] {
    const { trigger, emits, answers } = handler;
    const needed = emits.filter(isNeeded);
    if (hearers(trigger).length > 0) {
      const bypasses = answers && hearers(trigger).some((own) => hasSideEffects(own) && !own.answers);
      return bypasses ? [['fatal', trigger, `it does not wait for the gates of this event, as ${name} does.`]] : [];
    }
    if (needed.length > 0) {
      return [
        ['fatal', trigger, `it does not hear this, on which ${name} emits ${needed.join(' or ')}. Add a handler.`],
      ];
    }
    if (original.handlers.some(({ undoneBy }) => undoneBy.some((type) => covers(trigger, type)))) return [];
    return [['warning', trigger, `it does not hear this, as ${name} does.`]];
  }

  const undoing = unique(original.handlers.flatMap(({ undoneBy }) => undoneBy))
    .filter((type) => hearers(type).length === 0)
    .map(
      (type): Breach => [undefined, type, `it does not hear this, on which ${name} undoes its step. Add a handler.`],
    );

  const gating = (original.gates ?? [])
    .filter((type) => !replacement.gates?.includes(type))
    .map((type): Breach => ['fatal', type, `it is not a gate of this event, as ${name} is. Name it in "gates".`]);

  const serving = original.handlers
    .filter(({ kind }) => kind === 'command' || kind === 'query')
    .filter(({ trigger }) => !replacement.handlers.some((own) => covers(own.trigger, trigger)))
    .map(
      ({ kind, trigger, emits }): Breach => [
        emits.some(isNeeded) ? undefined : 'warning',
        trigger,
        `it lacks this ${kind} of ${name}, so the routes and clients that call it will fail.`,
      ],
    );

  return [...original.handlers.filter(listens).flatMap(hearing), ...emitting, ...gating, ...undoing, ...serving].map(
    ([severity, trigger, message]) => ({
      rule: 'broken-contract',
      service: ownName(replacement),
      trigger,
      message,
      severity,
    }),
  );
}
