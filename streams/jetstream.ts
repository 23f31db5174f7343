// The definitions of topology.ts as the JetStream API's JSON, which is also what `nats stream add --config` takes.
import type { ConsumerDefinition, StreamDefinition } from './topology.ts';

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

/** The broker must never drop an event of its own accord. A full stream refuses new ones instead. */
export const KEEP_EVERYTHING = { max_age: 0, discard: 'new' } as const;

/** The broker compresses each block of the stream's store once it is full. */
export const COMPRESSED = { compression: 's2' } as const;

export const streamConfig = (stream: StreamDefinition, names: CellNames) => ({
  name: names.stream(stream.name),
  subjects: [names.subject(stream.subjects)],
  retention: 'limits' as const,
  storage: stream.inMemory ? ('memory' as const) : ('file' as const),
  ...(stream.directReads && { allow_direct: true }),
  ...KEEP_EVERYTHING,
  ...(stream.compressed && COMPRESSED),
  max_bytes: stream.maxBytes ?? -1,
  max_msgs_per_subject: stream.latestOnly ? 1 : -1,
  duplicate_window: nanos(DUPLICATE_WINDOW),
  num_replicas: stream.replicas ?? 1,
});

export const consumerConfig = (consumer: ConsumerDefinition, names: CellNames) => ({
  durable_name: consumer.name,
  // Permissions can hold a consumer to a single filter, and not to a list.
  ...(consumer.subjects.length === 1
    ? { filter_subject: consumer.subjects.map(names.subject).join() }
    : { filter_subjects: consumer.subjects.map(names.subject) }),
  deliver_policy: 'all' as const,
  ack_policy: 'explicit' as const,
  ack_wait: nanos(consumer.ackWait),
  max_deliver: consumer.maxDeliver,
  // Delayed retries hold these slots, so a limit would let failing messages stop healthy ones. Pulls bound the flow.
  max_ack_pending: -1,
});
