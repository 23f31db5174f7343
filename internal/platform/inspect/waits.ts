// Why is it stuck? Each wait names a service, what it owes, since when and why.
import { z } from 'zod';
import type { Envelope } from '../../../streams/envelope.ts';
import { covers } from '../../../streams/topology.ts';
import type { KeyHistory } from '../../runtime/admin/operations.ts';
import { consumerFilters, consumerFor, type ServiceDescription } from '../../runtime/api/description.ts';
import { timerTrigger } from '../../runtime/api/service.ts';
import type { Directory } from './directory.ts';
import type { Evidence } from './evidence.ts';
import { counted, iso, sentence } from './words.ts';

/** Faults come first, and then the waits that are part of any flow. */
const REASONS: readonly string[] = [
  'dead_lettered',
  'unsent',
  'not_running',
  'broker_unreachable',
  'paused',
  'retrying',
  'behind',
  'gate',
  'join',
  'timer',
];

export const wait = z.lazy(() =>
  z.object({
    service: z.string(),
    reason: z.string().describe(`One of ${REASONS.join(', ')}, or one of the application's own`),
    subject: z.string().describe('The event or timer that the service has yet to handle, or to send'),
    eventId: z.string().optional(),
    owes: z.array(z.string()).describe('The events that may come of it'),
    since: z.iso.datetime(),
    explanation: z.string().describe('In one sentence'),
    behind: z.number().optional().describe("Messages that wait in the service's consumer"),
    attempts: z.number().optional(),
    error: z.string().optional(),
    deadLetterId: z.string().optional(),
    due: z.iso.datetime().optional().describe('The next attempt or the deadline'),
  }),
);

export type Wait = z.infer<typeof wait>;
type Cause = Omit<Wait, 'service' | 'owes'>;

export async function waitsIn(directory: Directory, evidence: Evidence): Promise<Wait[]> {
  const waits = evidence.services.map(async (service) => {
    const history = evidence.histories.get(service.name);
    const causes = [
      ...(history ? recordedBy(service, history, evidence) : []),
      ...(await unhandledBy(service, history, directory, evidence)),
    ];
    const own = causes.map((cause): Wait => {
      const owes = cause.reason === 'unsent' ? [cause.subject] : emittedOn(service, cause.subject);
      return { service: service.name, ...cause, owes, explanation: sentence(`${service.name} ${cause.explanation}`) };
    });
    return [...own, ...heldBy(service, history, evidence)];
  });
  const all = (await Promise.all(waits)).flat();
  // Several services may hold one event for one gate.
  const isRepeat = ({ reason, service, eventId }: Wait, i: number) =>
    reason === 'gate' &&
    all.slice(0, i).some((it) => it.reason === reason && it.service === service && it.eventId === eventId);
  return all
    .filter((wait, i) => !isRepeat(wait, i))
    .sort((a, b) => REASONS.indexOf(a.reason) - REASONS.indexOf(b.reason));
}

const emittedOn = ({ handlers }: ServiceDescription, subject: string): string[] => [
  ...new Set(handlers.filter(({ trigger }) => covers(trigger, subject)).flatMap(({ emits }) => emits)),
];

/** An event that is held is owed by each gate that has not answered it. */
function heldBy(
  { name, handlers }: ServiceDescription,
  history: KeyHistory | undefined,
  { unavailable }: Evidence,
): Wait[] {
  return (history?.held ?? []).flatMap(({ id: eventId, subject, time, gates }) => {
    const wait = { reason: 'gate', subject, eventId, since: iso(time) };
    const owes = handlers.find(({ trigger }) => trigger === subject)?.answers ?? [];
    if (gates.length === 0) {
      const explanation = `${name} holds ${subject} until the earlier events with its key have passed their gates.`;
      return { ...wait, service: name, owes: [], explanation };
    }
    return gates.map((gate) => {
      const down = unavailable.includes(gate) ? ' It is not running.' : '';
      return {
        ...wait,
        service: gate,
        owes,
        explanation: `${gate} is a gate, and has yet to approve or veto ${subject}.${down}`,
      };
    });
  });
}

const about = ({ id, type, time }: Envelope) => ({ subject: type, eventId: id, since: iso(Date.parse(time)) });

/** What the service's own store says. */
function recordedBy(service: ServiceDescription, history: KeyHistory, evidence: Evidence): Cause[] {
  const letters = history.deadLetters.map(({ id, eventId, subject, time, attempts, reason: error }): Cause => {
    const explanation = `dead-lettered ${subject} after ${counted(attempts, 'attempt')}: ${error}`;
    return { reason: 'dead_lettered', subject, eventId, since: time, attempts, error, deadLetterId: id, explanation };
  });
  const failures = history.failures.map(({ id, subject, since, attempts, reason: error, retryAt }): Cause => {
    const explanation = `is retrying ${subject}, and attempt ${attempts} failed: ${error}`;
    const times = { since: iso(since), due: iso(retryAt) };
    return { reason: 'retrying', subject, eventId: id, ...times, attempts, error, explanation };
  });
  const unsent = history.events.flatMap(({ event, sent }): Cause[] => {
    const explanation = `has ${event.type} unsent in its outbox${history.trouble ? `: ${history.trouble}` : ''}`;
    return sent ? [] : [{ reason: 'unsent', ...about(event), error: history.trouble ?? undefined, explanation }];
  });
  return [...letters, ...failures, ...unsent, ...history.timers.map((timer) => timerWait(service, timer, evidence))];
}

function timerWait(
  service: ServiceDescription,
  { name, due, missing }: KeyHistory['timers'][number],
  evidence: Evidence,
) {
  const setters = service.handlers.filter(({ sets }) => sets.includes(name));
  const events = [...evidence.sightings.values()].map(({ event }) => event);
  const setBy = events.filter(({ type }) => setters.some(({ trigger }) => covers(trigger, type)));
  const since = Math.min(Date.now(), ...setBy.map(({ time }) => Date.parse(time)));
  const ran = setters.filter(({ trigger }) => setBy.some(({ type }) => covers(trigger, type)));
  const awaited = missing?.join(' and ') ?? [...new Set(ran.flatMap(({ awaits }) => awaits))].join(' or ');
  const reason = missing ? 'join' : 'timer';
  const explanation = awaited
    ? `is waiting for ${awaited}, until its ${name} ${reason} runs out at ${iso(due)}`
    : `is waiting for its ${name} timer, due at ${iso(due)}`;
  return { reason, subject: timerTrigger(name), since: iso(since), due: iso(due), explanation } satisfies Cause;
}

/** Events that have been published for the service, and of which it shows no sign. */
async function unhandledBy(
  service: ServiceDescription,
  history: KeyHistory | undefined,
  directory: Directory,
  { sightings, search }: Evidence,
): Promise<Cause[]> {
  const seen = [...sightings.values()];
  const accounted = new Set([
    ...seen.filter((sighting) => sighting.service === service.name).map(({ event }) => event.causationid),
    ...(history?.failures.map(({ id }) => id) ?? []),
  ]);
  const subjects = consumerFilters(service).flatMap((filter) => (filter.forAnswers ? [] : filter.subjects));
  const open = seen.flatMap(({ event, sent }) => {
    const trigger = subjects.find((subject) => covers(subject, event.type));
    const isOwed =
      sent && !accounted.has(event.id) && Date.parse(event.time) >= (history?.horizons[trigger ?? ''] ?? 0);
    return trigger && isOwed ? [{ event, trigger }] : [];
  });
  const ids = open.map(({ event }) => event.id);
  const asked = history && ids.length > 0 ? await directory.gather('handled', { ids }, [service.name]) : undefined;
  const handled = asked?.answers[0]?.answer;

  async function causeOf({ event, trigger }: (typeof open)[number]): Promise<Cause[]> {
    const because = (reason: Cause['reason'], explanation: string, more = {}) => [
      { reason, ...about(event), explanation, ...more },
    ];
    const { stream, name } = consumerFor(service, trigger);
    const consumer = await directory.bus.consumer(stream, name).catch(() => null);
    if (consumer === null) {
      return because('broker_unreachable', `may not have handled ${event.type}: the broker is unreachable`);
    }
    const behind = consumer && consumer.pending + consumer.unacked;
    if (behind === 0) return [];
    if (handled) {
      const error = history?.trouble ?? history?.pauses.find(({ subject }) => subject === trigger)?.reason;
      if (error) return because('paused', `has paused its work on ${event.type}: ${error}`, { behind, error });
      return because('behind', `has yet to handle ${event.type}: it is behind by ${counted(behind ?? 1, 'message')}`, {
        behind,
      });
    }
    // Its inbox is out of reach, so the consumer's place in the stream has to tell.
    const found = consumer && (await search.first(event.type, Date.parse(event.time), ({ id }) => id === event.id));
    const passed = consumer && found && found.seq <= consumer.deliveredSeq;
    if (passed && consumer.unacked === 0) return [];
    const owes = !consumer || (found && !passed) ? 'has not' : 'may not have';
    return because('not_running', `is not running, and ${owes} handled ${event.type}`, { behind });
  }

  return (await Promise.all(open.filter(({ event }) => !handled?.includes(event.id)).map(causeOf))).flat();
}
