import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { systemClock } from '../../runtime/api/clock.ts';
import { type Service, subjectOfCall } from '../../runtime/api/service.ts';
import type { Host } from '../../runtime/host.ts';
import { openDurable, storePath } from '../../runtime/store/files.ts';
import { memberNamed } from '../../runtime/store/membership.ts';
import { missingStore } from '../../runtime/sync/wrong-store.ts';
import { busFor } from '../data/bus.ts';
import { folderInstallation, INSTALLATION_FILE } from '../data/data-folder.ts';
import { refuseEmptiedFolder, rememberedIn, removeStore } from '../data/store-checks.ts';
import { isIrreplaceable, lockStore, noteJoined, type Surroundings, startHost } from './hosting.ts';
import { isHostIdle, wakeConditionsOfHost } from './scale-to-zero.ts';
import { drainCutShort } from './signals.ts';
import { lendStore, releaseSubject } from './store-loan.ts';
import { supervisorPid, type WakeConditions, wasWoken } from './supervision.ts';
import { firstFailure, type Unit } from './unit.ts';

/** Runs a service on its own store and its own connection. */
export function startService(service: Service, surroundings: Surroundings, module?: string): Unit {
  const { settings } = surroundings;
  const { name } = service;
  const log = surroundings.log.child({ service: name });
  const bus = busFor(name, settings, log);
  const path = storePath(settings.data, name);
  const unlock = lockStore(service, settings.data);
  const isNew = !existsSync(path);
  // Such a service cannot be retired, so the folder alone can refuse it, before a request goes into an empty store.
  if (isNew && isIrreplaceable(service, settings)) {
    refuseEmptiedFolder(settings.data);
    if (memberNamed(rememberedIn(settings.data), name)) throw missingStore(service, path);
  }
  const db = openDurable(path);
  const discard = () => isNew && removeStore(path);
  let createdInstallation = false;
  function proposeInstallation() {
    createdInstallation ||= !existsSync(join(settings.data, INSTALLATION_FILE));
    return folderInstallation(settings.data);
  }
  let host: Host;
  try {
    host = startHost({ service, db, bus, log, clock: systemClock, woken: wasWoken, proposeInstallation }, surroundings);
  } catch (error) {
    db.close();
    discard();
    throw error;
  }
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
      noteJoined(host, settings.data, module);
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
