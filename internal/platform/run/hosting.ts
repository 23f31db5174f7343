// What running a service takes of its data folder and its application, with and without `--failover`.
import { rmSync } from 'node:fs';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { Log, Tracer } from '../../runtime/api/telemetry.ts';
import { Host, type HostOptions } from '../../runtime/host.ts';
import { StoreFault } from '../../runtime/store/database.ts';
import { lock, scratchPathOf, storePath } from '../../runtime/store/files.ts';
import { expectedGatesAmong } from '../../runtime/sync/gate-membership.ts';
import { onlyFollowsEvents } from '../../runtime/sync/wrong-store.ts';
import { type AppSettings, isServiceOf, requiredServices } from '../app/application.ts';
import { folderInstallation, refuseHalfRestored } from '../data/data-folder.ts';
import { rememberedIn } from '../data/store-checks.ts';
import { noteCode } from './changeover.ts';
import type { Unit } from './unit.ts';

export interface Surroundings {
  settings: AppSettings;
  log: Log;
  tracer: Tracer | undefined;
  /** Lifts `--block-timeout` until the code that is running now returns. */
  allowBlocking?: (() => void) | undefined;
}

export type StartService = (service: Service, surroundings: Surroundings, module?: string) => Unit;

/** Makes this process the one writer of a service's store, and returns how to let go. */
export function lockStore({ name, replacement }: Service, folder: string): () => void {
  const path = storePath(folder, name);
  const advice = replacement ? ` Stop it, and then start ${replacement.name}.` : '';
  const unlock = lock(path, `${path} is in use: ${name} is already running, and a store has one writer.${advice}`);
  // A rebuild that was killed leaves a copy of the service's data.
  rmSync(scratchPathOf(path), { force: true });
  refuseHalfRestored(folder);
  return unlock;
}

/** Whether the application cannot work without this service's store. */
export const isIrreplaceable = (service: Service, { app }: AppSettings): boolean =>
  requiredServices(app).includes(service.name) && !onlyFollowsEvents(service);

type Parts = Pick<HostOptions, 'service' | 'db' | 'bus' | 'clock' | 'log'> & Partial<HostOptions>;

/** A service's migrations and its start handler run here, and trying again would not mend them. */
export function startHost(parts: Parts, { settings, tracer }: Surroundings): Host {
  const { app, data } = settings;
  const { service } = parts;
  const required = requiredServices(app);
  try {
    return Host.start({
      tracer,
      policy: settings,
      proposeInstallation: () => folderInstallation(data),
      remembered: (installation) => rememberedIn(data, installation),
      ...(required.includes(service.name) && { expected: required }),
      expectedGates: isServiceOf(app, service.name) ? expectedGatesAmong(app.services) : [],
      requiredBy: isIrreplaceable(service, settings) ? app.name : undefined,
      ...parts,
    });
  } catch (error) {
    if (error instanceof UserError) throw error;
    if (error instanceof StoreFault) throw new UserError(error.message);
    const name = service.replacement?.name ?? service.name;
    throw new UserError(`${name} cannot start, in a migration or in onStart: ${messageOf(error)}`);
  }
}

/** Once the service has joined its installation: records that in the folder, and which code runs in the store. */
export function noteJoined(host: Host, folder: string, module: string | undefined): void {
  folderInstallation(folder, host.store.metadata.get('installation'));
  noteCode(host, module);
}
