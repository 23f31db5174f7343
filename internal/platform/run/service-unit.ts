import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../../runtime/api/clock.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { type Service, subjectOfCall } from '../../runtime/api/service.ts';
import type { Log, Tracer } from '../../runtime/api/telemetry.ts';
import { Host, type HostOptions } from '../../runtime/host.ts';
import { StoreFault } from '../../runtime/store/database.ts';
import { lock, openDurable, scratchPathOf, storePath } from '../../runtime/store/files.ts';
import { memberNamed } from '../../runtime/store/membership.ts';
import { expectedGatesAmong } from '../../runtime/sync/gate-membership.ts';
import { missingStore, onlyFollowsEvents } from '../../runtime/sync/wrong-store.ts';
import { type AppSettings, isServiceOf, requiredServices } from '../app/application.ts';
import { busFor } from '../data/bus.ts';
import { folderInstallation, INSTALLATION_FILE, refuseHalfRestored } from '../data/data-folder.ts';
import { refuseEmptiedFolder, rememberedIn, removeStore } from '../data/store-checks.ts';
import { noteCode } from './changeover.ts';
import { isHostIdle, wakeConditionsOfHost } from './scale-to-zero.ts';
import { drainCutShort } from './signals.ts';
import { lendStore, releaseSubject } from './store-loan.ts';
import { supervisorPid, type WakeConditions, wasWoken } from './supervision.ts';
import { firstFailure, type Unit } from './unit.ts';

export interface Surroundings {
  settings: AppSettings;
  log: Log;
  tracer: Tracer | undefined;
}

/** Runs a service on its own store and its own connection. */
export function startService(
  service: Service,
  { settings, log: processLog, tracer }: Surroundings,
  module?: string,
): Unit & { host: Host } {
  const { name } = service;
  const log = processLog.child({ service: name });
  const bus = busFor(name, settings, log);
  const path = storePath(settings.data, name);
  const advice = service.replacement ? ` Stop it, and then start ${service.replacement.name}.` : '';
  const unlock = lock(path, `${path} is in use: ${name} is already running, and a store has one writer.${advice}`);
  // A rebuild that was killed leaves a copy of the service's data.
  rmSync(scratchPathOf(path), { force: true });
  refuseHalfRestored(settings.data);
  const isNew = !existsSync(path);
  const required = requiredServices(settings.app);
  const isIrreplaceable = required.includes(name) && !onlyFollowsEvents(service);
  // Such a service cannot be retired, so the folder alone can refuse it, before a request goes into an empty store.
  if (isNew && isIrreplaceable) {
    refuseEmptiedFolder(settings.data);
    if (memberNamed(rememberedIn(settings.data), name)) throw missingStore(service, path);
  }
  const db = openDurable(path);
  const discard = () => isNew && removeStore(path);
  let createdInstallation = false;
  const host = openHost(discard, {
    service,
    db,
    bus,
    log,
    tracer,
    clock: systemClock,
    policy: settings,
    woken: wasWoken,
    proposeInstallation() {
      createdInstallation ||= !existsSync(join(settings.data, INSTALLATION_FILE));
      return folderInstallation(settings.data);
    },
    remembered: (installation) => rememberedIn(settings.data, installation),
    ...(required.includes(name) && { expected: required }),
    expectedGates: isServiceOf(settings.app, name) ? expectedGatesAmong(settings.app.services) : [],
    requiredBy: isIrreplaceable ? settings.app.name : undefined,
  });
  // The gateway must go on answering, so its service is never stopped for another command.
  const lends = supervisorPid !== undefined && name !== settings.app.gateway?.service;
  let finalConditions: WakeConditions | undefined;
  let isRefused = false;
  host.ended.catch(() => (isRefused = true));

  return {
    name,
    bus,
    host,
    ready: host.ready.then(async () => {
      folderInstallation(settings.data, host.store.metadata.get('installation'));
      noteCode(host, module);
      if (lends) lendStore(name, settings.data, bus, log);
      // Until the broker has its subscriptions, a call would find nobody.
      await bus.connection?.flush().catch(() => {});
      return undefined;
    }),
    failed: firstFailure(host.ended, bus.connectPatiently()),
    async stop() {
      await host.stop(settings.drainTimeout, drainCutShort());
      await bus.close();
      finalConditions ??= wakeConditionsOfHost(host);
      // Another service's refusal can stop this one before it has joined. Its new store stays only if the gateway may
      // have written to it, or if the folder would otherwise have an installation and no store.
      const mustStay = !isRefused && (createdInstallation || name === settings.app.gateway?.service);
      const isUseless = !mustStay && db.connection.open && isUnused(host);
      db.close();
      if (isUseless) discard();
      unlock();
    },
    isIdle: (duration) => isHostIdle(host, duration),
    wakeConditions() {
      const conditions = finalConditions ?? wakeConditionsOfHost(host);
      return { ...conditions, calls: [...conditions.calls, releaseSubject(name)] };
    },
  };
}

/** Whether a store that this process made has not joined the installation, recorded an event or run a command. */
function isUnused({ service, store, sync, tally }: Host): boolean {
  const isMember = memberNamed(sync.registration.membership, service.name)?.storeId === store.identity.storeId;
  const ranCommand = service.handlers.some(
    (handler) => handler.kind === 'command' && tally.of(subjectOfCall(service.name, handler)).handled > 0,
  );
  return !isMember && !ranCommand && store.outbox.lastSeq === 0 && store.inbox.oldest === undefined;
}

/** A service's migrations and its start handler run here, and trying again would not mend them. */
function openHost(discard: () => void, options: HostOptions): Host {
  try {
    return Host.start(options);
  } catch (error) {
    options.db.close();
    discard();
    if (error instanceof UserError) throw error;
    if (error instanceof StoreFault) throw new UserError(error.message);
    throw new UserError(
      `${options.service.replacement?.name ?? options.service.name} cannot start, in a migration or in onStart: ${messageOf(error)}`,
    );
  }
}
