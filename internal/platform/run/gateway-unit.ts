import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../runtime/api/errors.ts';
import type { Service } from '../../runtime/api/service.ts';
import { requiredServices } from '../app/application.ts';
import { withAppServices } from '../app/descriptions.ts';
import { bindRoutes } from '../app/routes.ts';
import { busFor } from '../data/bus.ts';
import { refuseHalfRestored } from '../data/data-folder.ts';
import { installationsIn } from '../data/store-checks.ts';
import { Access, isLoopback } from '../http/access.ts';
import type { Gateway } from '../http/gateway.ts';
import { replicatedService } from '../http/hosted-service.ts';
import { tableRoute } from '../http/routes/application.ts';
import { listen } from '../http/server.ts';
import { Directory } from '../inspect/directory.ts';
import { traceOf } from '../inspect/trace.ts';
import { KeyCache } from '../keys/key-cache.ts';
import { KeySync } from '../keys/key-sync.ts';
import { expectSharedKeys, mayOpen, reasonToShare, sharesKeys } from '../keys/shared-keys.ts';
import type { StartService, Surroundings } from './hosting.ts';
import { firstFailure, type Unit } from './unit.ts';

const BROKER_TIMEOUT_MS = 300;
const CHECK_TIMEOUT_MS = 3000;

/** Serves HTTP, and runs the application's gateway service in the same process if there is one. */
export function startGateway(
  service: Service | undefined,
  surroundings: Surroundings,
  startService: StartService,
): Unit {
  const { settings, tracer } = surroundings;
  const { app, failover } = settings;
  const unit = service ? startService(service, surroundings) : startConnection(surroundings);
  const { bus, copy } = unit;
  const activeHost = () => unit.host;
  const log = surroundings.log.child({ service: service?.name ?? 'gateway' });
  const directory = new Directory(bus, {
    local: failover ? undefined : unit.host,
    failover,
    expected: requiredServices(app),
    gatewayService: service?.name,
  });
  const host = service && failover ? replicatedService(service, activeHost, directory, log) : unit.host;
  const { access, checked, stopSync } = openAccess(unit, { settings, log }, service?.name);
  const services = async () => withAppServices(app, await directory.services());
  // A rolling deploy stops the next gateway once this one is ready, so its copy must be able to take over by then.
  let hasCaughtUp = !copy;
  const caughtUp = copy?.ready.then(() => (hasCaughtUp = true));
  const trouble = () => (hasCaughtUp ? access.trouble : (copy?.trouble ?? 'starting'));
  const gateway: Gateway = {
    settings,
    host,
    activeHost,
    trouble,
    bus,
    log,
    tracer,
    directory,
    access,
    services,
    trace: async (key, explain = app.explain) => traceOf(directory, await services(), key, explain),
  };

  // A reachable broker gets time to refuse a wrong store before any request goes into it. An absent one is not awaited.
  const brokerIsSlow = sleep(BROKER_TIMEOUT_MS).then(
    () => bus.connected && sleep(CHECK_TIMEOUT_MS, true, { ref: false }),
  );
  const server = Promise.all([
    bindRoutes(app, settings),
    app.gateway?.open?.(gateway),
    failover ? undefined : Promise.race([Promise.all([unit.ready, checked]), unit.failed, brokerIsSlow]),
  ]).then(([table, api]) => {
    const routes = [...table.map((declared) => tableRoute(declared, gateway)), ...(api?.routes ?? [])];
    return listen(gateway, { routes, webhooks: api?.webhooks, start: api?.start?.bind(api) }, app);
  });

  return {
    name: 'gateway',
    bus,
    get host() {
      return unit.host;
    },
    copy,
    trouble,
    ready: Promise.all([server, caughtUp]).then(([{ url }]) => url),
    failed: firstFailure(unit.failed, server, Promise.resolve(checked)),
    async stop() {
      await server.then(
        ({ close }) => close(),
        () => {},
      );
      stopSync();
      await unit.stop();
    },
  };
}

function openAccess(unit: Omit<Unit, 'name'>, { settings, log }: Omit<Surroundings, 'tracer'>, service?: string) {
  const hasService = service !== undefined;
  const { data, failover, rateLimit } = settings;
  if (failover) expectSharedKeys(data);
  const cache = new KeyCache(data, log);
  if (!failover && !sharesKeys(data)) {
    const stopped = new AbortController();
    // On a wrong folder, a gateway's own service is refused. One that has no service must ask the broker.
    const checked = hasService ? undefined : refuseUnsharedKeys(unit, data, stopped.signal);
    return { access: new Access(cache, rateLimit), checked, stopSync: () => stopped.abort() };
  }
  const isExposed = !isLoopback(settings.host);
  const sync = new KeySync({
    bus: unit.bus,
    log,
    cache,
    settings,
    service,
    joined: () => installationsIn(data),
    isOriginal: (keyLog) => (hasService ? unit.host !== undefined : mayOpen(keyLog, data)),
    startsLocked: isExposed && !hasService,
  });
  void sync.learned.then(() => {
    if (isExposed && !cache.required) log.warn({}, 'There is no API key yet. Run "quadrille keys add --operator".');
  });
  return { access: new Access(cache, rateLimit, sync, isExposed), stopSync: () => sync.stop() };
}

/** A gateway whose `--failover` was forgotten would admit everyone, or miss revocations. It asks until the broker answers. */
async function refuseUnsharedKeys({ bus, ready }: Omit<Unit, 'name'>, data: string, stopped: AbortSignal) {
  while (!stopped.aborted) {
    const [answer] = await Promise.allSettled([ready.then(() => reasonToShare(bus, data))]);
    if (answer.status === 'fulfilled') {
      if (answer.value) throw new UserError(answer.value);
      return;
    }
    await sleep(BROKER_TIMEOUT_MS, undefined, { ref: false });
  }
}

function startConnection({ settings, log }: Surroundings): Omit<Unit, 'name'> {
  refuseHalfRestored(settings.data);
  const bus = busFor('gateway', settings, log.child({ service: 'gateway' }));
  const connected = bus.connectPatiently();
  return { bus, ready: connected.then(() => undefined), failed: firstFailure(connected), stop: () => bus.close() };
}
