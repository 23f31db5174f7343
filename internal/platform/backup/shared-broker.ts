// What a restore does to the broker at NATS_URL.
import { setTimeout as sleep } from 'node:timers/promises';
import { cellNames } from '../../../streams/jetstream.ts';
import {
  COPIES,
  changelogStream,
  REGISTRY,
  registryStream,
  registrySubject,
  type StreamSettings,
  streamOf,
} from '../../../streams/topology.ts';
import { consumedSubjects, emittedSubjects } from '../../runtime/api/description.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { readCopies } from '../../runtime/replication/copies.ts';
import { refuseRunningCopies } from '../../runtime/replication/running-copies.ts';
import type { Membership } from '../../runtime/store/membership.ts';
import { readMembership, readRecord, registeredServices, writeRecord } from '../../runtime/sync/registry.ts';
import { DELETION_MS } from '../../runtime/sync/stream-setup.ts';
import type { Settings } from '../config/settings.ts';
import { readRestoring } from '../data/unfinished-restore.ts';
import type { Directory } from '../inspect/directory.ts';

/** What the broker holds of the system that a restore replaces. */
export interface Replaced {
  /** They hold events and changes that the restored stores have never had. */
  streams: string[];
  installation: string | undefined;
  /** The services that have a changelog or a copy, or had one before a restore that has not finished. */
  replicated: string[];
}

/** Throws if a service runs there, or if there are such streams and they may not be deleted. `stores` are the backup's. */
export async function surveyBroker(
  directory: Directory,
  settings: Settings,
  stores: string[],
  mayDelete: boolean,
): Promise<Replaced> {
  const { bus } = directory;
  await refuseRunningCopies(bus);
  const hasRegistry = Boolean(await bus.stream(REGISTRY));
  const services = hasRegistry ? await registeredServices(bus) : [];
  const { answers } = hasRegistry ? await directory.gather('status', {}) : { answers: [] };
  if (answers.length > 0) {
    throw new UserError(`Still running: ${answers.map(({ service }) => service).join(', ')}. Stop them first.`);
  }
  const replicated = new Set((await readCopies(bus)).map(({ service }) => service));
  for (const name of (await readRestoring(bus)) ?? []) replicated.add(name);
  for (const name of new Set([...stores, ...services.map(({ name }) => name)])) {
    if (await bus.stream(changelogStream(name, {}).name)) replicated.add(name);
  }
  const subjects = services.flatMap((service) => [...consumedSubjects(service), ...emittedSubjects(service)]);
  const members = Object.values((await readMembership(bus)).members);
  const streams = new Set([
    ...[...replicated].map((name) => changelogStream(name, {}).name),
    ...subjects.map(streamOf),
    ...members.flatMap(({ reads, writes }) => [...reads, ...writes]),
    // This goes last, as a second try finds the others through it and the registry.
    ...(replicated.size > 0 ? [COPIES] : []),
    ...(hasRegistry ? [REGISTRY] : []),
  ]);
  if (streams.size > 0 && !mayDelete) {
    throw new UserError(
      `The broker at NATS_URL is not empty: it has ${[...streams].map(cellNames(settings.cell).stream).join(', ')}. ` +
        'Use another broker or --cell, or delete them with --clear-broker.',
    );
  }
  const installation = await readRecord<string>(bus, registrySubject.installation);
  return { streams: [...streams], installation, replicated: [...replicated] };
}

export async function ensureRegistry(bus: NatsBus, settings: StreamSettings): Promise<void> {
  if (!(await bus.stream(REGISTRY))) await bus.createStream(registryStream(settings));
}

/** What the restored stores say of their installation. */
export interface Restored {
  installation: string | undefined;
  membership: Membership;
}

/**
 * Deletes the streams, and makes the registry that of the restored stores. No copy with an older store, or with none,
 * then writes that to a changelog. The registry is rewritten in place, so that this holds after any interruption too.
 */
export async function replaceOnBroker(bus: NatsBus, { streams }: Replaced, { installation, membership }: Restored) {
  for (const stream of streams) if (stream !== REGISTRY && (await bus.stream(stream))) await bus.deleteStream(stream);
  if (!(await bus.stream(REGISTRY))) return;
  await sleep(DELETION_MS);
  for (const subject of [registrySubject.claim('*'), registrySubject.description('*')]) {
    await bus.purge(REGISTRY, { subject });
  }
  if (installation) await writeRecord(bus, registrySubject.installation, installation);
  else await bus.purge(REGISTRY, { subject: registrySubject.installation });
  await writeRecord(bus, registrySubject.membership, membership);
}
