// Reads and writes the registry stream, which has one record on each subject.
import { consumerFilter, REGISTRY, registrySubject, streamOf } from '../../../streams/topology.ts';
import {
  consumedSubjects,
  consumerFilters,
  type Declared,
  emittedSubjects,
  type ServiceDescription,
} from '../api/description.ts';
import type { Bus } from '../bus/bus.ts';
import {
  activeMembers,
  type Member,
  type Membership,
  memberNamed,
  NO_MEMBERSHIP,
  withMember,
} from '../store/membership.ts';
import type { Position } from '../store/metadata.ts';

/** What one service still needs, so that the others know what may be pruned. */
export interface Progress {
  /** In each stream, it has read all that it hears up to `read`, and its outbox has nothing up to `released`. */
  streams: Record<string, { read: Position; released: number }>;
  /** It will never publish an event from before this time. */
  oldest: number;
}

/** What a service says of the store that it runs on. */
export interface Claim {
  storeId: string;
  epoch: number;
  restoredAt?: number;
  /** It has yet to publish all that its outbox held when it connected. */
  catchingUp?: boolean;
  /** The application that cannot work without this store, for a command that was not given that application. */
  requiredBy?: string | undefined;
  /** It runs with `--failover`, so a caller that gets no answer should wait for the next copy. */
  failover?: boolean | undefined;
  progress?: Progress | undefined;
}

export async function readRecord<T>(bus: Bus, subject: string): Promise<T | undefined> {
  const stored = await bus.readLast(REGISTRY, subject);
  return stored && JSON.parse(stored.body);
}

export const writeRecord = (bus: Bus, subject: string, value: unknown): Promise<number> =>
  bus.publish([{ subject, body: JSON.stringify(value) }]);

export const serviceIn = (subject: string): string => subject.slice(subject.lastIndexOf('.') + 1);

/** By the name of the service. */
async function readRecords<T>(bus: Bus, pattern: string): Promise<Map<string, T>> {
  const records = new Map<string, T>();
  const next = (seq: number) => bus.read(REGISTRY, seq, pattern);
  for (let stored = await next(1); stored; stored = await next(stored.seq + 1)) {
    records.set(serviceIn(stored.subject), JSON.parse(stored.body));
  }
  return records;
}

export const readClaims = (bus: Bus): Promise<Map<string, Claim>> => readRecords(bus, registrySubject.claim('*'));

export const readMembership = async (bus: Bus): Promise<Membership> =>
  (await readRecord<Membership>(bus, registrySubject.membership)) ?? NO_MEMBERSHIP;

/** Changes the broker's copy without undoing a change made meanwhile. `change` gives nothing to leave it as it is. */
export async function updateMembership(bus: Bus, change: (found: Membership | undefined) => Membership | undefined) {
  for (;;) {
    const stored = await bus.readLast(REGISTRY, registrySubject.membership);
    const changed = change(stored && JSON.parse(stored.body));
    if (!changed || (await bus.publishAfter(stored?.seq ?? 0, registrySubject.membership, JSON.stringify(changed)))) {
      return;
    }
  }
}

const streamsOf = (subjects: string[]) => [...new Set(subjects.map(streamOf))].sort();

export const newMember = (service: Declared, { storeId, epoch, restoredAt = 0 }: Claim): Member => ({
  storeId,
  generation: 1,
  revision: 1,
  reads: streamsOf(consumedSubjects(service)),
  writes: streamsOf(emittedSubjects(service)),
  restoredAt,
  epoch,
});

/**
 * Adds the services of which there is only a claim and a description: they last ran at format 1, or the broker has lost
 * the membership. The latter get revision 0, so that any true entry replaces them.
 */
export async function withClaimants(bus: Bus, known: Membership, claims: Map<string, Claim>): Promise<Membership> {
  let membership = known;
  for (const [name, claim] of claims) {
    if (memberNamed(known, name)) continue;
    const service = await readRecord<ServiceDescription>(bus, registrySubject.description(name));
    if (!service) continue;
    membership = withMember(membership, name, { ...newMember(service, claim), ...(service.format && { revision: 0 }) });
  }
  return membership;
}

/** Every service that has run here and has not been retired. One that has not run since the broker's loss is bare. */
export async function registeredServices(bus: Bus): Promise<ServiceDescription[]> {
  const [services, membership] = await Promise.all([
    readRecords<ServiceDescription>(bus, registrySubject.description('*')),
    readMembership(bus),
  ]);
  for (const [name] of activeMembers(membership)) {
    if (!services.has(name)) services.set(name, { name, summary: '', handlers: [], events: [] });
  }
  return [...services.values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** Replaces the service's description, and removes the consumers that it no longer uses. */
export async function register(bus: Bus, service: ServiceDescription): Promise<void> {
  const record = registrySubject.description(service.name);
  const earlier = await readRecord<ServiceDescription>(bus, record);
  // Its permissions may no longer cover them, and a consumer left behind does no harm.
  if (earlier) await deleteConsumers(bus, earlier, service).catch(() => {});
  await writeRecord(bus, record, fitted(service, bus.server?.maxPayload ?? Number.POSITIVE_INFINITY));
}

/** Leaves out the largest schemas until the broker takes the record. No service needs them in order to run. */
function fitted(service: ServiceDescription, limit: number): ServiceDescription {
  const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
  const omitted = new Set<unknown>();
  let size = sizeOf(service);
  for (const { schema } of size > limit ? service.events.toSorted((a, b) => sizeOf(b.schema) - sizeOf(a.schema)) : []) {
    if (size <= limit) break;
    size -= sizeOf(schema) - sizeOf({});
    omitted.add(schema);
  }
  return {
    ...service,
    events: service.events.map((event) => (omitted.has(event.schema) ? { ...event, schema: {} } : event)),
  };
}

async function deleteConsumers(bus: Bus, service: ServiceDescription, successor?: Declared): Promise<void> {
  const kept = successor ? consumerFilters(successor).map(({ name }) => name) : [];
  const consumers = service.format
    ? consumerFilters(service)
    : consumedSubjects(service).map((subject) => consumerFilter(service.name, [subject]));
  for (const { stream, name } of consumers) if (!kept.includes(name)) await bus.deleteConsumer(stream, name);
}

/** Ends a stopped service's membership, so that no event is kept for it. Its store and its own events stay. */
export async function retire(bus: Bus, service: ServiceDescription, at: number): Promise<void> {
  const { name } = service;
  // One that has not run since the broker's loss has no description.
  const left = service.handlers.length > 0 ? { left: { at, emits: emittedSubjects(service) } } : {};
  const claim = await readRecord<Claim>(bus, registrySubject.claim(name));
  await updateMembership(bus, (found = NO_MEMBERSHIP) => {
    const member = memberNamed(found, name) ?? (claim && newMember(service, claim));
    if (!member) return undefined;
    const { epoch, restoredAt = 0 } = claim?.storeId === member.storeId ? claim : member;
    return withMember(found, name, { ...member, epoch, restoredAt, retired: true, ...left });
  });
  await deleteConsumers(bus, service);
  await bus.purge(REGISTRY, { subject: registrySubject.claim(name) });
  await bus.purge(REGISTRY, { subject: registrySubject.description(name) });
}
