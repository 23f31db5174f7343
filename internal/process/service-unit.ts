import { NatsBus } from '../runtime/bus/nats-bus.ts';
import { systemClock } from '../runtime/clock.ts';
import { Host } from '../runtime/host.ts';
import type { ServiceStatus } from '../runtime/operations.ts';
import { type Service, subjectOfCall } from '../runtime/service.ts';
import { lock, openDurable, storePath } from '../runtime/store/files.ts';
import type { Log, Tracer } from '../runtime/telemetry.ts';
import { brokerEnvironment, folderInstallation } from './data-folder.ts';
import type { Settings } from './settings.ts';
import { firstFailure, type Unit, WOKEN } from './unit.ts';

/** A service whose timer is this near stays up, as starting again would make the timer late. */
const TIMER_MARGIN = 2000;

export interface Surroundings {
  settings: Settings;
  log: Log;
  tracer: Tracer | undefined;
}

export const busFor = (name: string, settings: Settings, log?: Log): NatsBus =>
  new NatsBus({ name, cell: settings.cell, env: brokerEnvironment(settings), log });

/** Runs a service on its own store and its own connection. */
export function startService(
  service: Service,
  { settings, log: processLog, tracer }: Surroundings,
): Unit & { host: Host } {
  const { name } = service;
  const log = processLog.child({ service: name });
  const bus = busFor(name, settings, log);
  const path = storePath(settings.data, name);
  const unlock = lock(path, `${path} is in use: ${name} is already running, and a store has one writer.`);
  const db = openDurable(path);
  const host = new Host({
    service,
    db,
    bus,
    log,
    tracer,
    clock: systemClock,
    policy: settings,
    woken: process.env[WOKEN] !== undefined,
    proposeInstallation: () => folderInstallation(settings.data),
  });
  const { store, tally } = host.place;
  const calls = service.handlers.filter((handler) => handler.kind === 'command' || handler.kind === 'query');
  const status = () => host.operations.status.handle({}, db.reader);
  let finalStatus: ServiceStatus | undefined;

  return {
    name,
    bus,
    host,
    ready: host.ready.then(() => void folderInstallation(settings.data, store.notes.get('installation'))),
    failed: firstFailure(host.ended, bus.connectPatiently()),
    async stop() {
      await host.stop();
      await bus.close();
      finalStatus = status();
      db.connection.close();
      unlock();
    },
    isIdle: (duration) =>
      host.trouble === undefined &&
      Date.now() - tally.lastActive >= duration &&
      (store.timers.nextDue ?? Number.POSITIVE_INFINITY) > Date.now() + TIMER_MARGIN &&
      host.link.unsent === 0 &&
      host.link.feeds.every((feed) => feed.drained),
    rest: () => ({
      consumers: host.link.feeds.map(({ consumer: { subject, stream, name } }) => ({ subject, stream, name })),
      calls: [...calls, ...Object.values(host.operations)].map((call) => subjectOfCall(name, call)),
      status: finalStatus ?? status(),
    }),
  };
}
