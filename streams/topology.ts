// Every stream and consumer, derived from subjects. Durations are in milliseconds.

export const DEFAULT_NATS_PORT = 4222;
export const DEFAULT_RETENTION = 7 * 24 * 3_600_000;

/** What an operator may set for the streams. The installation remembers each until it is set again. */
export interface StreamSettings {
  /** How long an event is kept at least. */
  retention?: number | undefined;
  replicas?: number | undefined;
  maxBytes?: number | undefined;
}

export interface BrokerPolicy extends StreamSettings {
  ackWait: number;
  maxDeliver: number;
}

/** A stream has no age limit, as the broker cannot know who has yet to read an event. The services prune it. */
export interface StreamDefinition extends Omit<StreamSettings, 'retention'> {
  name: string;
  subjects: string;
  latestOnly?: boolean;
  compressed?: boolean;
  inMemory?: boolean;
  /** Any node that has a copy of the stream answers reads. */
  directReads?: boolean;
}

/** Which of a stream's subjects a consumer delivers. */
export interface ConsumerFilter {
  stream: string;
  name: string;
  subjects: string[];
  /** It reads gates' answers for the runtime. A handler of the same subjects has a consumer of its own. */
  forAnswers?: true;
}

export interface ConsumerDefinition extends ConsumerFilter {
  ackWait: number;
  maxDeliver: number;
}

/** `delivery.package.created` lives in DELIVERY, and a flow with another first word gets a stream of its own. */
export const streamOf = (subject: string): string => subject.slice(0, subject.indexOf('.')).toUpperCase();

export const subjectsOf = (stream: string): string => `${stream.toLowerCase()}.>`;

/** Outside the stream's usual subjects, so that no subscriber of its events gets the padding. */
export const paddingSubject = (stream: string): string => `quadrille_padding.${stream.toLowerCase()}`;

export const eventStream = (name: string, { replicas, maxBytes }: StreamSettings): StreamDefinition => ({
  name,
  subjects: subjectsOf(name),
  replicas,
  maxBytes,
  compressed: true,
});

/** Holds which services exist, what each has declared, and how far each has come. */
export const REGISTRY = 'QUADRILLE_REGISTRY';

const REGISTRY_BYTES = 16 * 1024 * 1024;

export const registryStream = ({ replicas, maxBytes }: StreamSettings): StreamDefinition => ({
  ...eventStream(REGISTRY, { replicas, maxBytes: maxBytes && Math.min(maxBytes, REGISTRY_BYTES) }),
  latestOnly: true,
  compressed: false,
});

export const registrySubject = {
  installation: 'quadrille_registry.installation',
  membership: 'quadrille_registry.membership',
  /** Present from the first change that `restore --failover` makes until its last. */
  restoring: 'quadrille_registry.restoring',
  claim: (service: string) => `quadrille_registry.claim.${service}`,
  description: (service: string) => `quadrille_registry.description.${service}`,
};

/** Under `--failover`: every change to one service's store. Each term of an active copy has a subject of its own. */
export const changelogStream = (service: string, { replicas, maxBytes }: StreamSettings): StreamDefinition => ({
  name: `QUADRILLE_CHANGELOG_${service.toUpperCase()}`,
  subjects: changelogSubject(service, '*'),
  directReads: true,
  replicas,
  maxBytes,
});

export const changelogSubject = (service: string, term: string): string => `quadrille_changelog_${service}.${term}`;

export const heartbeatSubject = (service: string): string => `quadrille_heartbeat.${service}`;

/** A backup asks the active copy here to hold back its entries for a moment. */
export const pauseSubject = (service: string): string => `quadrille_pause.${service}`;

/** Under `--failover`: what the copies of each service say of themselves. */
export const COPIES = 'QUADRILLE_COPIES';

const COPIES_BYTES = 1024 * 1024;

export const copiesStream = ({ replicas }: StreamSettings): StreamDefinition => ({
  ...eventStream(COPIES, { replicas, maxBytes: COPIES_BYTES }),
  latestOnly: true,
  inMemory: true,
});

export const copySubject = {
  record: (service: string, copy: string) => `quadrille_copies.record.${service}.${copy}`,
  witness: (service: string) => `quadrille_copies.witness.${service}`,
  /** A plain call, outside the stream. */
  promote: (service: string, copy: string) => `quadrille_promote.${service}.${copy}`,
};

/** A consumer of subjects on one stream. It is named after the first of them. */
export const consumerFilter = (service: string, subjects: [string, ...string[]]): ConsumerFilter => ({
  stream: streamOf(subjects[0]),
  name: consumerName(service, subjects[0]),
  subjects,
});

export const answersFilter = (service: string, subjects: [string, ...string[]]): ConsumerFilter => ({
  ...consumerFilter(`${service}_ANSWERS`, subjects),
  forAnswers: true,
});

export const consumerOf = (filter: ConsumerFilter, { ackWait, maxDeliver }: BrokerPolicy): ConsumerDefinition => ({
  ...filter,
  ackWait,
  maxDeliver,
});

const SPELLED_OUT: Record<string, string> = { '.': '_', _: '__', '*': '-any', '>': '-all' };

export const consumerName = (service: string, subject: string): string =>
  `${service}_${subject.replace(/[._*>]/g, (sign) => SPELLED_OUT[sign] ?? sign)}`;

/** A replay travels on a subject that only the dead letter's own service hears. */
export const replaySubject = (service: string): string => `quadrille.replay.${service}`;

export const REPLAYS = streamOf(replaySubject('*'));

/** Under failover, the copies of a worker hear one another here. */
export const workerSubject = (worker: string): string => `quadrille_workers.${worker}`;

export const callSubject = (service: string, call: string): string => `rpc.${service}.${call}`;

/** 1 s after the first failure, doubling up to five minutes unless the handler has its own limit. */
export const retryDelay = (failures: number, longest = 300_000): number =>
  Math.min(1000 * 2 ** (failures - 1), longest);

/** Whether a NATS subject pattern, with `*` and `>`, covers a subject. */
export function covers(pattern: string, subject: string): boolean {
  const wanted = pattern.split('.');
  const words = subject.split('.');
  const fits = wanted.at(-1) === '>' ? words.length >= wanted.length : words.length === wanted.length;
  return fits && wanted.every((word, i) => word === '*' || word === '>' || word === words[i]);
}
