// The definitions of topology.ts as the JetStream API's JSON, which is also what `nats stream add --config` takes.
import { type ConsumerDefinition, DEFAULT_RETENTION, type StreamDefinition } from './topology.ts';

// Inboxes drop repeats for good. The window only spares outside readers, and the broker keeps it in memory.
const DUPLICATE_WINDOW = 10_000;

export const nanos = (milliseconds: number): number => Math.round(milliseconds) * 1e6;

/** The names that an installation uses on the broker. Without a cell they stay as they are. */
export const cellNames = (cell: string | undefined) => ({
  subject: (subject: string) => (cell ? `${cell}.${subject}` : subject),
  stream: (stream: string) => (cell ? `${cell.toUpperCase()}_${stream}` : stream),
  localSubject: (subject: string) => (cell ? subject.slice(cell.length + 1) : subject),
});

export type CellNames = ReturnType<typeof cellNames>;

export function streamConfig(stream: StreamDefinition, names: CellNames) {
  const retention = stream.retention ?? DEFAULT_RETENTION;
  return {
    name: names.stream(stream.name),
    subjects: [names.subject(stream.subjects)],
    retention: 'limits' as const,
    storage: 'file' as const,
    max_age: nanos(retention),
    max_msgs_per_subject: stream.latestOnly ? 1 : -1,
    duplicate_window: nanos(Math.min(DUPLICATE_WINDOW, retention || DUPLICATE_WINDOW)),
    num_replicas: stream.replicas ?? 1,
  };
}

export const consumerConfig = (consumer: ConsumerDefinition, names: CellNames) => ({
  durable_name: consumer.name,
  filter_subject: names.subject(consumer.subject),
  deliver_policy: 'all' as const,
  ack_policy: 'explicit' as const,
  ack_wait: nanos(consumer.ackWait),
  max_deliver: consumer.maxDeliver,
  // Delayed retries hold these slots, so a limit would let failing messages stop healthy ones. Pulls bound the flow.
  max_ack_pending: -1,
});
