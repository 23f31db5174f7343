// Every stream and consumer, derived from subjects. Durations are in milliseconds.

export const DEFAULT_NATS_PORT = 4222;
export const DEFAULT_RETENTION = 7 * 24 * 3_600_000;

export interface StreamDefinition {
  name: string;
  subjects: string;
  /** Absent settings leave an existing stream as it is, so that a new service cannot shrink it by accident. */
  retention?: number | undefined;
  replicas?: number | undefined;
  latestOnly?: boolean;
}

export interface ConsumerDefinition {
  stream: string;
  name: string;
  subject: string;
  ackWait: number;
  maxDeliver: number;
}

export interface BrokerPolicy {
  ackWait: number;
  maxDeliver: number;
  retention?: number | undefined;
  replicas?: number | undefined;
}

/** `delivery.package.created` lives in DELIVERY, and a flow with another first word gets a stream of its own. */
export const streamOf = (subject: string): string => subject.slice(0, subject.indexOf('.')).toUpperCase();

export const eventStream = (name: string, { retention, replicas }: Partial<BrokerPolicy>): StreamDefinition => ({
  name,
  subjects: `${name.toLowerCase()}.>`,
  retention,
  replicas,
});

/** Holds which store runs each service, and what the service has declared. */
export const REGISTRY = 'QUADRILLE_REGISTRY';

export const registryStream = ({ replicas }: Partial<BrokerPolicy>): StreamDefinition => ({
  ...eventStream(REGISTRY, { retention: 0, replicas }),
  latestOnly: true,
});

export const registrySubject = {
  installation: 'quadrille_registry.installation',
  claim: (service: string) => `quadrille_registry.claim.${service}`,
  description: (service: string) => `quadrille_registry.description.${service}`,
};

/** One consumer for each subject that a service hears, as nats-server 2.9 allows a single filter. */
export const consumerOf = (service: string, subject: string, policy: BrokerPolicy): ConsumerDefinition => ({
  stream: streamOf(subject),
  name: consumerName(service, subject),
  subject,
  ackWait: policy.ackWait,
  maxDeliver: policy.maxDeliver,
});

const SPELLED_OUT: Record<string, string> = { '.': '_', _: '__', '*': '-any', '>': '-all' };

export const consumerName = (service: string, subject: string): string =>
  `${service}_${subject.replace(/[._*>]/g, (sign) => SPELLED_OUT[sign] ?? sign)}`;

/** A replay travels on a subject that only the dead letter's own service hears. */
export const replaySubject = (service: string): string => `quadrille.replay.${service}`;

export const callSubject = (service: string, call: string): string => `rpc.${service}.${call}`;

/** 1 s after the first failure, doubling up to five minutes. */
export const retryDelay = (failures: number): number => Math.min(1000 * 2 ** (failures - 1), 300_000);

/** Whether a NATS subject pattern, with `*` and `>`, covers a subject. */
export function covers(pattern: string, subject: string): boolean {
  const wanted = pattern.split('.');
  const words = subject.split('.');
  const fits = wanted.at(-1) === '>' ? words.length >= wanted.length : words.length === wanted.length;
  return fits && wanted.every((word, i) => word === '*' || word === '>' || word === words[i]);
}
