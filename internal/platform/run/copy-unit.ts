import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { systemClock } from '../../runtime/api/clock.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import type { ReplicaOptions, Replicated } from '../../runtime/replication/replica.ts';
import { ServiceCopy } from '../../runtime/replication/service-copy.ts';
import { takeSoleTerm } from '../../runtime/replication/sole-term.ts';
import { replicaPathOf, storePath } from '../../runtime/store/files.ts';
import { tryMigrations } from '../../runtime/store/rehearsal.ts';
import type { Settings } from '../config/settings.ts';
import { busFor } from '../data/bus.ts';
import { folderInstallation, INSTALLATION_FILE } from '../data/data-folder.ts';
import { rememberedIn } from '../data/store-checks.ts';
import { refuseWhileRestoring } from '../data/unfinished-restore.ts';
import { hasLearnedKeys, startSharingKeys } from '../keys/shared-keys.ts';
import { startHeartbeat } from './heartbeat.ts';
import { lockStore, noteJoined, type Surroundings, startHost } from './hosting.ts';
import { drainCutShort } from './signals.ts';
import { firstFailure, type Unit } from './unit.ts';

export const replicaOptions = (service: Replicated, bus: NatsBus, settings: Settings, log: Log): ReplicaOptions => ({
  service,
  bus,
  log,
  path: storePath(settings.data, service.name),
  clock: systemClock,
  policy: settings,
  heartbeat: startHeartbeat(service.name, bus, settings),
  remembered: () => rememberedIn(settings.data),
  admit: () => refuseWhileRestoring(bus),
});

/** Runs one copy of a service under `--failover`, on its own store and its own connection. */
export function startCopy(service: Service, surroundings: Surroundings, module?: string): Unit {
  const { settings } = surroundings;
  const { app, data } = settings;
  const { name } = service;
  const log = surroundings.log.child({ service: name });
  const bus = busFor(name, settings, log);
  const unlock = lockStore(service, settings.data);
  try {
    service.onCopyStart?.();
  } catch (error) {
    // A copy outlasts a full disk, and says so itself if its store cannot be written either.
    log.warn({}, `could not note its start in the data folder: ${messageOf(error)}`);
  }
  const copy = ServiceCopy.start({
    ...replicaOptions(service, bus, settings, log),
    migrationFault: tryMigrations(service, systemClock),
    machine: hostname(),
    pid: process.pid,
    startHost(term) {
      surroundings.allowBlocking?.();
      const { db, clock } = term;
      const policy = { ...settings, replicas: term.settings.replicas };
      let founded: string | undefined;
      function proposeInstallation() {
        if (!existsSync(join(data, INSTALLATION_FILE))) founded = folderInstallation(data);
        return folderInstallation(data);
      }
      const parts = { service, db, bus: term.bus, clock, log, policy, replication: term, proposeInstallation };
      const host = startHost(parts, surroundings);
      host.ready.then(() => {
        noteJoined(host, data, module);
        // An installation that has just begun has no keys elsewhere. A gateway with a service learns that from its copy.
        const isFounder = founded === host.store.metadata.get('installation');
        if (founded && isFounder && !app.gateway?.service && !hasLearnedKeys(data)) startSharingKeys(data, founded);
      });
      return host;
    },
  });

  return {
    name,
    bus,
    copy,
    get host() {
      return copy.host;
    },
    // Until the broker has its subscriptions, a call would find nobody.
    ready: copy.ready.then(() => bus.connection?.flush().catch(() => {})).then(() => undefined),
    failed: firstFailure(copy.ended, bus.connectPatiently()),
    async stop() {
      await copy.stop(settings.drainTimeout, drainCutShort());
      await bus.close();
      unlock();
    },
  };
}

/** Before a replicated store runs without `--failover`: brings it up to date, and keeps every standby from taking over. */
export async function turnFailoverOff(service: Service, settings: Settings, processLog: Log): Promise<void> {
  const log = processLog.child({ service: service.name });
  const bus = busFor(service.name, settings, log);
  const unlock = lockStore(service, settings.data);
  try {
    log.warn({}, 'its store is replicated, and --failover is not given: turning failover off');
    await bus.connectPatiently();
    const options = replicaOptions(service, bus, settings, log);
    const { path } = options;
    const term = await takeSoleTerm(options).catch((error) => {
      if (!(error instanceof UserError)) throw error;
      throw new UserError(
        `The store of ${service.name} is replicated, so start it with --failover. ` +
          `Without the flag it turns failover off, which it cannot do now. ${error.message}`,
      );
    });
    await term.close('closed');
    if (existsSync(replicaPathOf(path)))
      throw new UserError(`Failover could not be turned off for ${service.name}. Try again.`);
  } finally {
    await bus.close();
    unlock();
  }
}
