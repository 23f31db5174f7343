import { z } from 'zod';
import { REGISTRY } from '../../../streams/topology.ts';
import type { ServiceStatus } from '../../runtime/admin/operations.ts';
import { consumerFilters, type Declared, type ServiceDescription } from '../../runtime/api/description.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { GateBacklog } from '../../runtime/processing/gates/gatekeeper.ts';
import { MOST_COUNTED } from '../../runtime/store/held-events.ts';
import { type CopyHealth, concernsAbout, copiesOf, copyHealth, readReports } from './copies.ts';
import type { Directory } from './directory.ts';
import { type Held, readRetention } from './retention.ts';
import { counted, iso, sentence, span } from './words.ts';

/** A queue is normal under load. One whose head has waited this long is not. */
const MAX_QUEUE_AGE_MS = 30_000;

const time = z.iso.datetime();
const ownFigure = z.number().nullable().describe('Null while the service is down');

// The observers' schemas are lazy, as only the OpenAPI document reads them.
const consumerHealth = z.lazy(() =>
  z.object({
    subject: z.string().describe('The first of its subjects, which names it'),
    subjects: z.array(z.string()),
    stream: z.string(),
    name: z.string(),
    pending: z.number().describe('Not yet delivered'),
    unacked: z.number().describe('Delivered, and being handled or retried'),
    redelivered: z.number().describe('Unacknowledged, and delivered more than once'),
    waitingSince: time.nullable().describe('When the oldest pending message was stored'),
    waitingOn: z.string().nullable().describe("That message's subject"),
  }),
);

const serviceHealth = z.lazy(() =>
  z.object({
    name: z.string(),
    replacement: z.string().optional().describe('The service that runs in its place'),
    state: z.enum(['up', 'down', 'asleep', 'unknown']).describe('Unknown while the broker is unreachable'),
    attention: z.array(z.string()).describe('What an operator should look at, in sentences'),
    trouble: z.string().nullable().describe('Why it runs but cannot work'),
    lag: z.number().describe('Pending and unacknowledged messages of all its consumers'),
    redelivered: z.number(),
    outbox: ownFigure,
    unsentSince: time.nullable().describe('When the oldest event in the outbox was emitted'),
    retrying: ownFigure,
    deadLetters: ownFigure,
    paused: z.array(z.string()).describe('Subjects whose work waits for something unreachable'),
    consumers: z.array(consumerHealth),
    copies: z.array(copyHealth).describe('With the active one first. Empty without failover'),
    awaited: z
      .array(
        z.object({
          type: z.string(),
          count: z.number().describe(`Counted up to ${MOST_COUNTED}`),
          capped: z.boolean().describe('There may be more'),
          since: time,
        }),
      )
      .describe('For a gate: the events that other services hold until it has answered'),
    startedAt: time.nullable().describe('The counters start from zero whenever this changes'),
    triggers: z.record(
      z.string(),
      z.object({ handled: z.number(), failed: z.number(), deadLettered: z.number(), lastError: z.string().optional() }),
    ),
    emitted: z.record(z.string(), z.number()),
    gauges: z
      .array(z.object({ name: z.string(), help: z.string(), value: z.number() }))
      .describe('The figures that the service itself reports'),
    pid: ownFigure,
    memoryBytes: ownFigure,
    cpuSeconds: ownFigure,
  }),
);

export const systemStatus = z.lazy(() =>
  z.object({
    time: time.describe('When the counters were read. Divide by differences of this to get rates'),
    healthy: z.boolean(),
    attention: z.array(z.string()).describe("The broker's and every service's"),
    broker: z.object({ reachable: z.boolean() }),
    retentionMs: z.number().nullable().describe('How long events are kept at least. Null without the broker'),
    services: z.array(serviceHealth),
  }),
);

export type ConsumerHealth = z.infer<typeof consumerHealth>;
export type ServiceHealth = z.infer<typeof serviceHealth>;
export type SystemStatus = z.infer<typeof systemStatus>;

/** Asks every service and the broker at once. It wakes no service that `--idle` has stopped. */
export async function statusOf(
  directory: Directory,
  services: (Declared & Pick<ServiceDescription, 'replacement'>)[],
): Promise<SystemStatus> {
  const now = Date.now();
  const names = services.map(({ name }) => name);
  const [reachable, retention, reports, { answers }, consumers] = await Promise.all([
    isReachable(directory.bus),
    readRetention(directory.bus, now).catch(() => undefined),
    readReports(directory.bus),
    directory.gather('status', {}, names),
    Promise.all(services.map((service) => consumersOf(directory.bus, service))),
  ]);
  const healths = names.map((name, i) => {
    const own = answers.find(({ service }) => service === name)?.answer;
    return healthOf(name, own, consumers[i], now, {
      brokerAnswers: directory.bus.connected,
      isRequired: directory.expected.includes(name),
      held: retention?.held.get(name),
      backlogs: answers.flatMap(({ answer }) => answer.held ?? []).filter(({ gate }) => gate === name),
      copies: copiesOf(name, reports, own !== undefined),
    });
  });
  for (const [i, { replacement }] of services.entries())
    if (replacement) Object.assign(healths[i] ?? {}, { replacement });
  return { ...summed(reachable, healths, now), retentionMs: retention?.milliseconds ?? null };
}

export function summed(reachable: boolean, services: ServiceHealth[], now: number): SystemStatus {
  const attention = [...(reachable ? [] : ['The broker is unreachable.']), ...services.flatMap((it) => it.attention)];
  return {
    time: iso(now),
    healthy: attention.length === 0,
    attention,
    broker: { reachable },
    retentionMs: null,
    services,
  };
}

const isReachable = (bus: Bus): Promise<boolean> =>
  bus.stream(REGISTRY).then(
    () => true,
    () => false,
  );

/** Those that exist. Nothing if the broker does not answer. */
export async function consumersOf(bus: Bus, service: Declared): Promise<ConsumerHealth[] | undefined> {
  const found = consumerFilters(service).map(async ({ stream, name, subjects }) => {
    const state = await bus.consumer(stream, name);
    if (!state) return [];
    const { pending, unacked, redelivered, deliveredSeq } = state;
    const next = await Promise.all(pending > 0 ? subjects.map((it) => bus.read(stream, deliveredSeq + 1, it)) : []);
    const [oldest] = next.flatMap((stored) => stored ?? []).sort((a, b) => a.seq - b.seq);
    const waiting = {
      waitingSince: oldest ? iso(oldest.stamp / 1000) : null,
      waitingOn: subjects.find((_, i) => oldest && next[i] === oldest) ?? null,
    };
    return { subject: subjects[0] ?? '', subjects, stream, name, pending, unacked, redelivered, ...waiting };
  });
  return Promise.all(found).then(
    (consumers) => consumers.flat(),
    () => undefined,
  );
}

/** What is known of a service from elsewhere. */
interface Circumstances {
  brokerAnswers?: boolean;
  isRequired?: boolean;
  held?: Held | undefined;
  backlogs?: GateBacklog[];
  copies?: CopyHealth[];
}

export function healthOf(
  name: string,
  own: ServiceStatus | undefined,
  consumers: ConsumerHealth[] | undefined,
  now: number,
  { brokerAnswers = true, held, isRequired = false, backlogs = [], copies = [] }: Circumstances = {},
): ServiceHealth {
  const sum = (figure: (consumer: ConsumerHealth) => number) => consumers?.reduce((n, it) => n + figure(it), 0) ?? 0;
  const lag = sum(({ pending, unacked }) => pending + unacked);
  const concerns = own ? concernsOf(own, consumers ?? [], lag, now) : [absenceOf(brokerAnswers, consumers, lag)];
  // A service that is asleep reports its progress when it next wakes, so pruning that waits for it is no fault.
  const pruning = held && !own?.asleep && holdOf(name, held, own !== undefined, isRequired);
  const awaited = awaitedIn(backlogs);
  const remedy = isRequired ? 'Start it' : `Start it, or run "quadrille retire ${name}" to go ahead without it`;
  if (!own) concerns.push(...awaited.map((it) => `${describeAwaited(it)}. ${remedy}`));
  concerns.push(...concernsAbout(copies, now));
  const observed = [...concerns, ...(pruning ? [pruning] : [])].map((concern) => `${name} ${concern}`);
  return {
    name,
    state: own ? (own.asleep ? 'asleep' : 'up') : brokerAnswers ? 'down' : 'unknown',
    attention: [...observed, ...(own?.attention ?? [])].map(sentence),
    trouble: own?.trouble ?? null,
    lag,
    redelivered: sum(({ redelivered }) => redelivered),
    outbox: own?.unsent ?? null,
    unsentSince: own?.unsentSince ? iso(own.unsentSince) : null,
    retrying: own?.retrying ?? null,
    deadLetters: own?.deadLetters ?? null,
    paused: [...new Set(own?.pauses.map(({ subject }) => subject))],
    consumers: consumers ?? [],
    copies,
    awaited,
    startedAt: own ? iso(own.startedAt) : null,
    triggers: own?.triggers ?? {},
    emitted: own?.emitted ?? {},
    gauges: own?.gauges ?? [],
    pid: own?.pid ?? null,
    memoryBytes: own?.memoryBytes ?? null,
    cpuSeconds: own?.cpuSeconds ?? null,
  };
}

/** Several services may hold the same events, so the longest backlog of each type counts. */
export function awaitedIn(backlogs: GateBacklog[]): ServiceHealth['awaited'] {
  const longest = new Map(backlogs.toSorted((a, b) => a.count - b.count).map((backlog) => [backlog.type, backlog]));
  return [...longest.values()].map(({ type, count, since }) => ({
    type,
    count,
    capped: count >= MOST_COUNTED,
    since: iso(since),
  }));
}

export const countHeld = (count: number, type: string): string =>
  `${count >= MOST_COUNTED ? 'at least ' : ''}${counted(count, `${type} event`)}`;

export const describeAwaited = ({ type, count, since }: ServiceHealth['awaited'][number]): string =>
  `is a gate, and has yet to answer ${countHeld(count, type)}, the oldest from ${since}`;

function holdOf(name: string, { unread, kept }: Held, answers: boolean, isRequired: boolean): string | undefined {
  // A service that runs prunes its own outbox as soon as its readers allow.
  const hold = unread ?? (answers ? undefined : kept);
  if (!hold) return undefined;
  const remedy = isRequired ? 'Start it' : `Start it, or run "quadrille retire ${name}" if it is gone for good`;
  return `holds up the pruning of ${hold.stream}, which keeps events from ${iso(hold.since)} for it${answers ? '' : `. ${remedy}`}`;
}

function absenceOf(brokerAnswers: boolean, consumers: ConsumerHealth[] | undefined, lag: number): string {
  if (!brokerAnswers) return 'cannot be asked without the broker';
  if (consumers?.length === 0) return 'is not running, and has never run on this broker';
  return lag > 0 ? `is not running, with ${counted(lag, 'message')} waiting` : 'is not running';
}

function concernsOf(own: ServiceStatus, consumers: ConsumerHealth[], lag: number, now: number): string[] {
  const waited = Math.max(...consumers.map(({ waitingSince }) => (waitingSince ? now - Date.parse(waitingSince) : 0)));
  const unsentFor = now - (own.unsentSince ?? now);
  return [
    own.trouble && `cannot work: ${own.trouble}`,
    waited > MAX_QUEUE_AGE_MS && `is behind by ${counted(lag, 'message')}, the oldest for ${span(waited)}`,
    unsentFor > (own.trouble ? 0 : MAX_QUEUE_AGE_MS) &&
      `has ${counted(own.unsent, 'unsent event')}, the oldest for ${span(unsentFor)}`,
    own.retrying > 0 && `is retrying ${counted(own.retrying, 'message')}`,
    own.deadLetters > 0 && `has ${counted(own.deadLetters, 'dead letter')}`,
    ...new Set(own.pauses.slice(0, 5).map(({ subject, reason }) => `has paused ${subject}: ${reason}`)),
  ].filter((concern): concern is string => Boolean(concern));
}
