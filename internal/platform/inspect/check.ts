// The faults of a choreography that show in its declarations, before anything runs.
import { covers } from '../../../streams/topology.ts';
import { type EventDescription, ignoresGatesOf, type ServiceDescription } from '../../runtime/api/description.ts';
import type { Finding } from './finding.ts';
import { eventsOf, hears, leadsTo, listens, ownName, type Step, stepsOf, timerOf, waitsFor } from './graph.ts';

interface Flow {
  steps: Step[];
  events: Map<string, EventDescription>;
  /** The steps that a request, a start, a schedule or an external event can lead to. */
  reachable: Step[];
}

type Rule = (step: Step, flow: Flow) => string[];

const neverEmitted: Rule = (step, flow) => {
  const timer = timerOf(step);
  if (timer && !flow.steps.some(({ service, sets }) => service === step.service && sets.includes(timer))) {
    return [`no handler sets ${timer}. Name it in the "sets" of one, or remove this handler.`];
  }
  // Nobody answers for a gate while there is none.
  const isAnswer = flow.steps.some((other) => other.answers?.some((type) => hears(step, type)));
  if (!listens(step) || isExternal(step, flow) || isAnswer) return [];
  const emitted = flow.steps.some(({ emits }) => emits.some((type) => hears(step, type)));
  return emitted ? [] : ['no service emits this. Check the spelling, or mark the event "external".'];
};

const neverHeard: Rule = ({ emits }, { steps, events }) =>
  emits
    .filter((type) => !events.get(type)?.outcome && !steps.some((step) => hears(step, type) || waitsFor(step, type)))
    .map((type) => `it emits ${type}, which no service hears. Add a handler, or mark the event as an "outcome".`);

/** Each cycle is reported once, by the first of its steps. */
const unboundedCycle: Rule = (step, { steps }) => {
  if (step.bounded) return [];
  const candidates = steps.slice(steps.indexOf(step)).filter(({ bounded }) => !bounded);
  const back = pathsFrom([step], candidates).find((path) => leadsTo(path.at(-1) as Step, step));
  if (!back) return [];
  const cycle = [...back, step].map(({ service, trigger }) => `${service} on ${trigger}`).join(' > ');
  return [`it can set itself off again: ${cycle}. Say why that ends in the "bounded" of one of these handlers.`];
};

const noDeadline: Rule = (step, { steps }) => {
  const own = steps.filter(({ service }) => service === step.service);
  const unhandled = step.sets.filter((timer) => !own.some((other) => timerOf(other) === timer));
  const unheard = step.awaits.filter((type) => !own.some((other) => hears(other, type)));
  const endless = step.awaits.length > 0 && step.sets.length === 0;
  return [
    ...(endless ? [`it awaits ${step.awaits.join(' or ')} for ever. Set a timer or a join, and handle it.`] : []),
    ...unhandled.map((timer) => `it sets ${timer}, and nothing happens when that runs out. Add onTimer or onDeadline.`),
    ...unheard.map((type) => `it awaits ${type}, but ${step.service} would not notice it. Add a handler.`),
  ];
};

const unreachableUndo: Rule = (step, { steps, events, reachable }) =>
  step.undoneBy.flatMap((type) => {
    const fault = (what: string) => `it is undone by ${type}, ${what}`;
    if (!steps.some((other) => other.service === step.service && hears(other, type))) {
      return fault(`which ${step.service} does not hear. Add the handler that undoes it.`);
    }
    const mayCome = events.get(type)?.external || steps.some((other) => waitsFor(other, type));
    if (!mayCome && !reachable.some(({ emits }) => emits.includes(type))) {
      return fault('to which no request or external event leads. Emit it where the flow fails.');
    }
    return events.get(type)?.failure ? [] : fault('which is not marked as a "failure".');
  });

const RULES = {
  'never-emitted': neverEmitted,
  'never-heard': neverHeard,
  'unbounded-cycle': unboundedCycle,
  'no-deadline': noDeadline,
  'unreachable-undo': unreachableUndo,
};

export function checkFlow(services: ServiceDescription[]): Finding[] {
  const steps = stepsOf(services);
  const events = eventsOf(services);
  const entries = steps.filter((step) => ENTRIES.includes(step.kind) || isExternal(step, { events }));
  const flow = { steps, events, reachable: reachedFrom(entries, steps) };
  const names = new Map(services.map((service) => [service.name, ownName(service)]));
  return [
    ...Object.entries(RULES).flatMap(([rule, faultsOf]) =>
      steps.flatMap((step) =>
        faultsOf(step, flow).map((message) => ({ rule, service: step.service, trigger: step.trigger, message })),
      ),
    ),
    ...services.flatMap(({ name, gates = [] }) =>
      gates.flatMap((type) => [...deadlockAt(name, type, flow, entries), ...ignorersOf(name, type, services)]),
    ),
  ].map((finding) => ({ ...finding, service: names.get(finding.service) ?? finding.service }));
}

const ENTRIES = ['command', 'start', 'schedule'];

/** A gate must be able to approve an event while the handlers that wait for it have not run. */
function deadlockAt(gate: string, type: string, { steps }: Flow, entries: Step[]): Finding[] {
  const waiting = steps.filter((step) => step.answers && hears(step, type));
  const approved = waiting[0]?.answers?.[0];
  if (approved === undefined) return [];
  const approves = ({ service, emits }: Step) => service === gate && emits.includes(approved);
  const free = steps.filter((step) => !waiting.includes(step));
  const starts = free.filter((step) => entries.includes(step) || hears(step, type));
  if (reachedFrom(starts, free).some(approves)) return [];
  const path = pathsFrom(waiting, steps).find((found) => approves(found.at(-1) as Step));
  const cause = path?.map(({ service, trigger }) => `${service} on ${trigger}`).join(' > ');
  const message = cause
    ? `it approves only after a handler that waits for its approval: ${cause}. Approve on ${type} itself.`
    : `it is a gate of this event, and nothing leads it to emit ${approved}. Every such event would wait for ever.`;
  return [{ rule: 'gate-deadlock', service: gate, trigger: type, message, severity: 'fatal' }];
}

const ignorersOf = (gate: string, type: string, services: ServiceDescription[]): Finding[] =>
  services
    .filter((service) => ignoresGatesOf(type, service))
    .map(({ name }) => ({
      rule: 'gate-ignored',
      service: name,
      trigger: type,
      message: `it would not wait for ${gate}, as its own declaration of this event has no "gate". Use the same one as ${gate}.`,
    }));

const reachedFrom = (starts: Step[], steps: Step[]): Step[] =>
  pathsFrom(starts, steps).map((path) => path.at(-1) as Step);

const isExternal = (step: Step, { events }: Pick<Flow, 'events'>): boolean =>
  [...events.values()].some(({ type, external }) => external && (hears(step, type) || covers(type, step.trigger)));

/** A shortest path to each step that can be reached, nearest first. */
function pathsFrom(starts: Step[], steps: Step[]): Step[][] {
  const paths = new Map(starts.map((start) => [start, [start]]));
  for (const [from, path] of paths) {
    for (const to of steps) if (!paths.has(to) && leadsTo(from, to)) paths.set(to, [...path, to]);
  }
  return [...paths.values()];
}
