import { z } from 'zod';
import type { ServiceDescription } from '../../runtime/api/description.ts';
import { eventsOf, hears, stepsOf, unique, waitsFor } from './graph.ts';

const names = z.array(z.string());

const handler = z.lazy(() =>
  z.object({
    kind: z.enum(['event', 'async', 'timer', 'join', 'schedule', 'start', 'command', 'query']),
    trigger: z.string().describe('A subject, timer:<name> or start'),
    emits: names,
    sets: names.describe('Timers and joins'),
    notifies: names,
    awaits: names,
    undoneBy: names,
    bounded: z.string().optional(),
    answers: names.optional().describe("The gates' approval and veto, if it waits for them"),
    schedule: z.string().optional().describe("A schedule's cron expression, with its time zone"),
  }),
);

const flowEvent = z.lazy(() =>
  z.object({
    type: z.string(),
    summary: z.string(),
    external: z.boolean(),
    outcome: z.boolean(),
    failure: z.boolean(),
    emittedBy: names,
    heardBy: names,
  }),
);

const edge = z.lazy(() =>
  z.object({
    from: z.string().nullable().describe('Null for an event that no service emits'),
    to: z.string().nullable().describe('Null for an event that no service hears'),
    type: z.string().describe("A key of the emitter's `emitted` in /api/status"),
    trigger: z.string().nullable().describe("A key of the hearer's `triggers`, and the subject of its consumer"),
  }),
);

export const flowGraph = z.lazy(() =>
  z.object({
    services: z.array(
      z.object({
        name: z.string(),
        replacement: z.string().optional().describe('The service that runs in its place'),
        summary: z.string(),
        gates: names.optional().describe('The events that wait for its approval'),
        handlers: z.array(handler),
      }),
    ),
    events: z.array(flowEvent),
    edges: z.array(edge).describe('One for each emitter, event and hearer'),
  }),
);

export type FlowGraph = z.infer<typeof flowGraph>;
export type FlowEdge = z.infer<typeof edge>;

/** Who tells whom what, from the declarations alone. */
export function flowOf(services: ServiceDescription[]): FlowGraph {
  const steps = stepsOf(services);
  const declared = [...eventsOf(services).values()];
  const edges: FlowEdge[] = [];
  const events = declared.flatMap(({ type, summary, external, outcome, failure }) => {
    const emittedBy = unique(steps.filter(({ emits }) => emits.includes(type)).map(({ service }) => service));
    // A gate's answers are part of the flow only while there is a gate to give them.
    if (emittedBy.length === 0 && steps.some((step) => waitsFor(step, type))) return [];
    const hearers = steps.filter((step) => hears(step, type) || waitsFor(step, type));
    const heardBy = unique(hearers.map(({ service }) => service));
    // A pattern is no event of its own, unless nothing known falls under it.
    const standsForOthers = (step: (typeof steps)[number]) =>
      step.trigger === type && declared.some((other) => other.type !== type && hears(step, other.type));
    if (emittedBy.length === 0 && !external && hearers.some(standsForOthers)) return [];
    for (const from of [...emittedBy, ...(external || emittedBy.length === 0 ? [null] : [])]) {
      for (const to of heardBy) {
        const trigger = hearers.find((step) => step.service === to && hears(step, type))?.trigger ?? type;
        edges.push({ from, to, type, trigger });
      }
      if (hearers.length === 0) edges.push({ from, to: null, type, trigger: null });
    }
    return { type, summary, external, outcome, failure, emittedBy, heardBy };
  });
  const boxes = services.map(({ name, replacement, summary, gates, handlers }) => ({
    name,
    replacement,
    summary,
    gates,
    handlers,
  }));
  return { services: boxes, events, edges };
}
