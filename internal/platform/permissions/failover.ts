// What failover needs. It is granted with or without `--failover`, because turning failover off needs it too.
import type { CellNames } from '../../../streams/jetstream.ts';
import {
  COPIES,
  changelogStream,
  changelogSubject,
  copySubject,
  heartbeatSubject,
  pauseSubject,
  REGISTRY,
  registrySubject,
} from '../../../streams/topology.ts';
import { KEYS_STREAM, KEYS_SUBJECT } from '../keys/key-log.ts';
import { api, KEEPING_CALLS, merged, type Permissions } from './grants.ts';

const changelogOf = (service: string): string => changelogStream(service, {}).name;

/** A changelog holds the whole store, so no other service may read it. */
export const replicating = (service: string, names: CellNames): Permissions => ({
  publish: [
    ...[
      changelogSubject(service, '*'),
      heartbeatSubject(service),
      copySubject.record(service, '*'),
      copySubject.witness(service),
    ].map(names.subject),
    ...api([...KEEPING_CALLS, 'STREAM.PURGE', 'DIRECT.GET'], [changelogOf(service)], names),
    // The active copy purges the record of one that is gone.
    ...api([...KEEPING_CALLS, 'STREAM.PURGE'], [COPIES], names),
  ],
  subscribe: [heartbeatSubject(service), pauseSubject(service), copySubject.promote(service, '*')].map(names.subject),
});

/** Only the gateways and the operator may read or change the API keys. */
export const sharingKeys = (names: CellNames): Partial<Permissions> => ({
  publish: [names.subject(KEYS_SUBJECT), ...api(KEEPING_CALLS, [KEYS_STREAM], names)],
});

/** `backup` reads the changelogs, `restore` and `rebuild` write them as a copy does, and `retire` deletes one. */
export const operatingCopies = (services: string[], names: CellNames): Permissions =>
  merged(...services.map((service) => replicating(service, names)), sharingKeys(names), {
    publish: [
      ...[copySubject.promote('*', '*'), pauseSubject('*')].map(names.subject),
      ...[registrySubject.installation, registrySubject.restoring].map(names.subject),
      ...api(['STREAM.CREATE'], [REGISTRY], names),
      ...api(['STREAM.DELETE'], [COPIES, KEYS_STREAM, ...services.map(changelogOf)], names),
    ],
  });
