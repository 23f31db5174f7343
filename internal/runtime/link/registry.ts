import { consumerName, REGISTRY, registrySubject, streamOf } from '../../../streams/topology.ts';
import type { Bus } from '../bus/bus.ts';
import { consumedSubjects, type ServiceDescription } from '../description.ts';

/** Which store runs a service, and how far that store is known to have come. */
export interface Claim {
  storeId: string;
  epoch: number;
}

export async function readRecord<T>(bus: Bus, subject: string): Promise<T | undefined> {
  const stored = await bus.readLast(REGISTRY, subject);
  return stored && JSON.parse(stored.body);
}

export const writeRecord = (bus: Bus, subject: string, value: unknown): Promise<number> =>
  bus.publish([{ subject, body: JSON.stringify(value) }]);

/** Every service that has run here and has not been retired, running or not. */
export async function registeredServices(bus: Bus): Promise<ServiceDescription[]> {
  const services = new Map<string, ServiceDescription>();
  const next = (seq: number) => bus.read(REGISTRY, seq, registrySubject.description('*'));
  for (let stored = await next(1); stored; stored = await next(stored.seq + 1)) {
    const service: ServiceDescription = JSON.parse(stored.body);
    services.set(service.name, service);
  }
  return [...services.values()].sort((a, b) => a.name.localeCompare(b.name));
}

/** Replaces the service's description, and removes the consumers of subjects that it has stopped hearing. */
export async function register(bus: Bus, service: ServiceDescription): Promise<void> {
  const record = registrySubject.description(service.name);
  const earlier = (await readRecord<ServiceDescription>(bus, record)) ?? service;
  const heard = consumedSubjects(service);
  const dropped = consumedSubjects(earlier).filter((subject) => !heard.includes(subject));
  // Its permissions may no longer cover them, and a consumer left behind does no harm.
  await deleteConsumers(bus, service.name, dropped).catch(() => {});
  await writeRecord(bus, record, service);
}

async function deleteConsumers(bus: Bus, service: string, subjects: string[]): Promise<void> {
  for (const subject of subjects) await bus.deleteConsumer(streamOf(subject), consumerName(service, subject));
}

/** Removes all that the broker knows of a stopped service. Its store and its events stay. */
export async function retire(bus: Bus, service: ServiceDescription): Promise<void> {
  await deleteConsumers(bus, service.name, consumedSubjects(service));
  await bus.purge(REGISTRY, registrySubject.claim(service.name));
  await bus.purge(REGISTRY, registrySubject.description(service.name));
}
