// What each participant may publish and subscribe to, derived from the same declarations as its consumers.

import { isPattern } from '../../../streams/declaring.ts';
import type { CellNames } from '../../../streams/jetstream.ts';
import {
  COPIES,
  type ConsumerFilter,
  callSubject,
  covers,
  paddingSubject,
  REGISTRY,
  REPLAYS,
  registrySubject,
  streamOf,
  subjectsOf,
  workerSubject,
} from '../../../streams/topology.ts';
import { consumedSubjects, consumerFilters, type Declared, emittedSubjects } from '../../runtime/api/description.ts';
import { inboxPrefix } from '../../runtime/bus/nats-bus.ts';
import { jetStreamApi } from '../../runtime/bus/nats-message.ts';
import type { Subjects } from '../app/application.ts';
import { operatingCopies, replicating, sharingKeys } from './failover.ts';
import { api, KEEPING_CALLS, merged, type Permissions } from './grants.ts';

const DISCOVERY = ['PING', 'INFO', 'STATS'].map((verb) => `$SRV.${verb}`);

const streamsOf = (...services: Declared[]): string[] =>
  services.flatMap((service) => [...consumedSubjects(service), ...emittedSubjects(service)]).map(streamOf);

/** Any of Quadrille's own connections reads only its own replies, and checks that its node is with the majority. */
const connection = (name: string, names: CellNames): Permissions => ({
  publish: ['$JS.API.INFO', ...api(['STREAM.INFO'], [REGISTRY], names)],
  subscribe: [`${inboxPrefix(name, names)}.>`],
});

function consuming({ stream, name, subjects }: ConsumerFilter, names: CellNames): Permissions {
  const path = `${names.stream(stream)}.${name}`;
  return {
    publish: [
      // The broker holds a single filter to the end of this subject. It cannot do that for a list.
      subjects.length === 1
        ? `$JS.API.CONSUMER.CREATE.${path}.${subjects.map(names.subject)}`
        : `$JS.API.CONSUMER.DURABLE.CREATE.${path}`,
      ...['INFO', 'DELETE', 'MSG.NEXT'].map((call) => `$JS.API.CONSUMER.${call}.${path}`),
      `$JS.ACK.${path}.>`,
      `$JS.ACK.*.*.${path}.>`,
    ],
    subscribe: [`$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.${path}`],
  };
}

const callsOf = ({ handlers }: Declared): string[] =>
  handlers.filter(({ kind }) => kind === 'command' || kind === 'query').map(({ trigger }) => trigger);

export function forService(service: Declared, names: CellNames): Permissions {
  const { name, handlers } = service;
  const says = [
    ...emittedSubjects(service),
    ...streamsOf(service).map(paddingSubject),
    ...handlers.flatMap(({ notifies }) => notifies),
    ...[
      registrySubject.installation,
      registrySubject.membership,
      registrySubject.claim(name),
      registrySubject.description(name),
    ],
    // This is how it finds a second copy of itself.
    callSubject(name, 'runtime.status'),
  ];
  return merged(
    connection(name, names),
    replicating(name, names),
    ...consumerFilters(service).map((filter) => consuming(filter, names)),
    { publish: api(['STREAM.PURGE'], streamsOf(service), names) },
    { subscribe: [registrySubject.membership, registrySubject.claim('*')].map(names.subject) },
    { publish: [...says.map(names.subject), ...api(KEEPING_CALLS, [REGISTRY, ...streamsOf(service)], names)] },
    { subscribe: [...callsOf(service), callSubject(name, 'runtime.*')].map(names.subject), publish: ['_INBOX.>'] },
    { subscribe: DISCOVERY.flatMap((verb) => [verb, `${verb}.${name}`, `${verb}.${name}.*`]) },
  );
}

/** Reads the streams and the consumers' states, and calls what every service answers. */
const observing = (all: Declared[], names: CellNames): Partial<Permissions> => ({
  publish: [
    names.subject(callSubject('*', 'runtime.*')),
    ...api(['STREAM.INFO', 'STREAM.MSG.GET'], [REGISTRY, COPIES, ...streamsOf(...all)], names),
    ...api(['CONSUMER.INFO'], streamsOf(...all), names, '.*'),
  ],
});

/** Watching the application's streams live is how its routes and commands learn that there is news. */
const watching = (app: Declared[], names: CellNames): Partial<Permissions> => ({
  subscribe: streamsOf(...app)
    .filter((stream) => stream !== REPLAYS)
    .map((stream) => names.subject(subjectsOf(stream))),
});

/** It may do what its own service may, call the application's services, and answer the application's `calls`. */
export const forGateway = (
  own: Declared | undefined,
  calls: string[],
  app: Declared[],
  all: Declared[],
  names: CellNames,
) =>
  merged(
    own ? forService(own, names) : connection('gateway', names),
    observing(all, names),
    watching(app, names),
    sharingKeys(names),
    {
      publish: [
        names.subject(registrySubject.membership),
        ...app.map(({ name }) => names.subject(callSubject(name, '*'))),
        // Those with a dot in their name or a subject of their own. No route can name a pattern.
        ...app
          .flatMap(callsOf)
          .flatMap((subject) =>
            isPattern(subject) || covers(callSubject('*', '*'), subject) ? [] : names.subject(subject),
          ),
        ...(calls.length > 0 ? ['_INBOX.>'] : []),
      ],
      subscribe: calls.map(names.subject),
    },
  );

/** The commands of the CLI, `retire` and `restore --clear-broker` among them, and `external` events sent by hand. */
export function forOperator(external: string[], app: Declared[], all: Declared[], names: CellNames): Permissions {
  const streams = [REGISTRY, ...streamsOf(...all)];
  const copies = operatingCopies(
    all.map(({ name }) => name),
    names,
  );
  return merged(connection('cli', names), observing(all, names), watching(app, names), copies, {
    publish: [
      ...[...external, callSubject('*', '>'), registrySubject.membership].map(names.subject),
      // The `nats` CLI lists streams and consumers, and views a stream through a consumer of its own.
      ...['LIST', 'NAMES'].map((call) => `$JS.API.STREAM.${call}`),
      ...api(['CONSUMER.LIST', 'CONSUMER.NAMES', 'CONSUMER.CREATE'], streams, names),
      ...api(['CONSUMER.CREATE'], streams, names, '.>'),
      ...api(
        ['CONSUMER.DURABLE.CREATE', 'CONSUMER.INFO', 'CONSUMER.MSG.NEXT', 'CONSUMER.DELETE'],
        streams,
        names,
        '.*',
      ),
      ...streams.flatMap((stream) => ['', '*.*.'].map((account) => `$JS.ACK.${account}${names.stream(stream)}.>`)),
      ...api(['STREAM.PURGE'], [REGISTRY], names),
      ...api(['STREAM.DELETE'], streams, names),
      ...DISCOVERY.flatMap((verb) => [verb, `${verb}.>`]),
    ],
    // `rebuild` reads through a consumer of its own.
    subscribe: streams.map((stream) => `$JS.EVENT.ADVISORY.CONSUMER.MAX_DELIVERIES.${names.stream(stream)}.*`),
  });
}

/** A program that uses `quadrille/client`: it calls services, publishes `external` events, and reads events. */
export function forProgram(external: string[], all: Declared[], names: CellNames): Permissions {
  const streams = [REGISTRY, ...streamsOf(...all).filter((stream) => stream !== REPLAYS)];
  const calls = all.flatMap(callsOf).filter((subject) => !isPattern(subject));
  return merged(connection('client', names), watching(all, names), {
    publish: [
      ...[...external, ...calls, callSubject('*', 'runtime.history')].map(names.subject),
      ...api(['STREAM.INFO', 'STREAM.MSG.GET'], streams, names),
    ],
  });
}

/** Behind a leaf node, the JetStream API has the domain in its subjects. */
export const inDomain = (permissions: Permissions, domain: string | undefined): Permissions =>
  merged(permissions, {
    publish: permissions.publish.map((subject) => subject.replace(/^\$JS\.API/, () => jetStreamApi(domain))),
  });

/** A client that uses only plain subjects. Its name is also that of its reply inbox. */
export const forClient = (name: string, { publishes, subscribes }: Subjects, names: CellNames): Permissions =>
  merged({
    publish: publishes.map(names.subject),
    subscribe: [...subscribes.map(names.subject), `${inboxPrefix(name, names)}.>`],
  });

/** Under failover, a worker's copies agree on its own subject which of them runs. */
export function forWorker(name: string, subjects: Subjects, names: CellNames): Permissions {
  const election = [names.subject(workerSubject(name))];
  return merged(connection(name, names), forClient(name, subjects, names), { publish: election, subscribe: election });
}
