import { createRequire } from 'node:module';
import { type CopyHealth, ROLES } from '../inspect/copies.ts';
import type { ConsumerHealth, ServiceHealth, SystemStatus } from '../inspect/status.ts';
import { DURATION_BUCKETS, routeTallies } from './requests.ts';

export const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

type Labels = Record<string, string | number>;

interface Sample {
  labels: Labels;
  /** Null if it is not known, which leaves the sample out. */
  value: number | null;
  metricName?: string;
}

function family(name: string, help: string, samples: Sample[], type = name.endsWith('_total') ? 'counter' : 'gauge') {
  const values = samples.filter(({ value }) => value !== null);
  return values.length > 0 ? [{ name: `quadrille_${name}`, help, type, values, aggregator: 'first' }] : [];
}

type Replicated = Pick<ServiceHealth, 'name' | 'copies'>;

/**
 * Renders a status and this process's HTTP metrics in Prometheus's text format. Of the services in `standingBy`, which
 * are active elsewhere, only the copies are known.
 */
export function metricsOf(status: SystemStatus, standingBy: Replicated[] = []): Promise<string> {
  const { AggregatorRegistry }: typeof import('prom-client') = createRequire(import.meta.url)('prom-client');
  const copies = copyMetrics([...status.services, ...standingBy]);
  const families = [...serviceMetrics(status), ...copies, ...ownMetrics(status), ...httpMetrics()];
  return AggregatorRegistry.aggregate(families).metrics();
}

function serviceMetrics({ services, broker, time }: SystemStatus) {
  const each = (value: (service: ServiceHealth) => number | null) =>
    services.map((service) => ({ labels: { service: service.name }, value: value(service) }));
  const byConsumer = (value: (consumer: ConsumerHealth) => number) =>
    services.flatMap(({ name: service, consumers }) =>
      consumers.map((consumer) => ({ labels: { service, subject: consumer.subject }, value: value(consumer) })),
    );
  const byTrigger = (count: 'handled' | 'failed' | 'deadLettered') =>
    services.flatMap(({ name: service, triggers }) =>
      Object.entries(triggers).map(([trigger, counts]) => ({ labels: { service, trigger }, value: counts[count] })),
    );
  const byAwaited = (value: (backlog: ServiceHealth['awaited'][number]) => number) =>
    services.flatMap(({ name: service, awaited }) =>
      awaited.map((backlog) => ({ labels: { service, type: backlog.type }, value: value(backlog) })),
    );
  const byType = services.flatMap(({ name: service, emitted }) =>
    Object.entries(emitted).map(([type, value]) => ({ labels: { service, type }, value })),
  );
  const age = (since: string | null) => Math.max(0, Date.parse(time) - Date.parse(since ?? time)) / 1000;
  const figures: [name: string, help: string, Sample[]][] = [
    ['broker_up', 'Whether the broker answers', [{ labels: {}, value: Number(broker.reachable) }]],
    [
      'service_up',
      'Whether the service runs or sleeps',
      each((it) => Number(it.state === 'up' || it.state === 'asleep')),
    ],
    ['service_asleep', 'Whether it was stopped while idle', each((it) => Number(it.state === 'asleep'))],
    ['service_troubled', 'Whether it lacks the broker or its disk', each((it) => Number(it.trouble !== null))],
    ['attention_items', 'What the status lists as needing attention', each((it) => it.attention.length)],
    ['outbox_events', 'Events committed and not yet published', each((it) => it.outbox)],
    ['outbox_wait_seconds', 'The age of the oldest of them', each((it) => it.outbox && age(it.unsentSince))],
    ['retrying_messages', 'Messages and timers that wait for another attempt', each((it) => it.retrying)],
    ['dead_letters', 'Dead letters neither replayed nor dropped', each((it) => it.deadLetters)],
    ['paused_subjects', 'Subjects whose work waits for something unreachable', each((it) => it.paused.length)],
    ['gate_awaited_events', 'Events that are held until this gate answers', byAwaited(({ count }) => count)],
    ['gate_wait_seconds', 'The age of the oldest of them', byAwaited(({ since }) => age(since))],
    ['consumer_pending_messages', 'Messages not yet delivered', byConsumer((it) => it.pending)],
    ['consumer_unacked_messages', 'Messages being handled or retried', byConsumer((it) => it.unacked)],
    ['consumer_redelivered_messages', 'Those delivered more than once', byConsumer((it) => it.redelivered)],
    ['consumer_wait_seconds', 'The age of the oldest pending message', byConsumer((it) => age(it.waitingSince))],
    ['handled_total', 'Messages, timers and calls handled', byTrigger('handled')],
    ['failed_attempts_total', 'Attempts that failed', byTrigger('failed')],
    ['dead_lettered_total', 'Dead letters made', byTrigger('deadLettered')],
    ['emitted_total', 'Events published', byType],
    ['process_resident_memory_bytes', "Memory of the service's process", each((it) => it.memoryBytes)],
    ['process_cpu_seconds_total', "CPU time of the service's process", each((it) => it.cpuSeconds)],
    ['process_start_time_seconds', 'When it started', each((it) => Date.parse(it.startedAt ?? '') / 1000 || null)],
  ];
  return figures.map((figure) => family(...figure));
}

/** A service without failover has none of these series, so it raises no alert about standbys. */
function copyMetrics(services: Replicated[]) {
  const byRole = services.flatMap(({ name: service, copies }) =>
    (copies.length > 0 ? ROLES : []).map((role) => ({
      labels: { service, role },
      value: copies.filter((copy) => copy.role === role).length,
    })),
  );
  const byCopy = (value: (copy: CopyHealth) => number | null) =>
    services.flatMap(({ name: service, copies }) =>
      copies.map((copy) => ({ labels: { service, copy: copy.id, machine: copy.machine }, value: value(copy) })),
    );
  const figures: [name: string, help: string, Sample[]][] = [
    ['copies', "The service's copies in each role", byRole],
    ['copy_active', 'Whether this copy is the active one', byCopy(({ role }) => Number(role === 'active'))],
    ['copy_lag_entries', 'Changelog entries that it has yet to apply', byCopy(({ lag }) => lag?.entries ?? null)],
    ['copy_lag_seconds', 'How long it has had some', byCopy(({ lag }) => lag && lag.ms / 1000)],
  ];
  return figures.map((figure) => family(...figure));
}

/** The services' own gauges. Those with one name are one metric, whichever services report them. */
function ownMetrics({ services }: SystemStatus) {
  const all = services.flatMap(({ name: service, gauges }) => gauges.map((it) => ({ ...it, labels: { service } })));
  const helps = new Map(all.map(({ name, help }) => [name, help]));
  return [...helps].map(([name, help]) => {
    const samples = all.filter((gauge) => gauge.name === name).map(({ labels, value }) => ({ labels, value }));
    return family(`app_${name}`, help, samples, 'gauge');
  });
}

function httpMetrics() {
  const used = routeTallies.filter(({ byStatus }) => byStatus.size > 0);
  const counts = used.flatMap(({ method, route, byStatus }) =>
    [...byStatus].map(([status, value]) => ({ labels: { method, route, status }, value })),
  );
  const name = 'http_request_duration_seconds';
  const durations = used.flatMap(({ method, route, durations, seconds }) => {
    const sample = (part: string, value: number, more = {}) => ({
      metricName: `quadrille_${name}_${part}`,
      labels: { method, route, ...more },
      value,
    });
    let count = 0;
    const buckets = DURATION_BUCKETS.map((bound, i) => {
      count += durations[i] ?? 0;
      return sample('bucket', count, { le: Number.isFinite(bound) ? bound : '+Inf' });
    });
    return [...buckets, sample('sum', seconds), sample('count', count)];
  });
  return [
    family('http_requests_total', 'HTTP requests that have ended', counts),
    family(name, 'How long they took', durations, 'histogram'),
  ];
}
