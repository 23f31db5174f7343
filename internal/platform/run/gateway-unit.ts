import { setTimeout as sleep } from 'node:timers/promises';
import type { Service } from '../../runtime/api/service.ts';
import { requiredServices } from '../app/application.ts';
import { withAppServices } from '../app/descriptions.ts';
import { bindRoutes } from '../app/routes.ts';
import { busFor } from '../data/bus.ts';
import { refuseHalfRestored } from '../data/data-folder.ts';
import { Access } from '../http/access.ts';
import type { Gateway } from '../http/gateway.ts';
import { tableRoute } from '../http/routes/application.ts';
import { listen } from '../http/server.ts';
import { Directory } from '../inspect/directory.ts';
import { traceOf } from '../inspect/trace.ts';
import { KeyCache } from '../keys/key-cache.ts';
import { type Surroundings, startService } from './service-unit.ts';
import { firstFailure, type Unit } from './unit.ts';

const BROKER_TIMEOUT_MS = 300;
const CHECK_TIMEOUT_MS = 3000;

/** Serves HTTP, and runs the application's gateway service in the same process if there is one. */
export function startGateway(service: Service | undefined, surroundings: Surroundings): Unit {
  const { settings, tracer } = surroundings;
  const { app } = settings;
  const unit = service ? startService(service, surroundings) : startConnection(surroundings);
  const { bus, host } = unit;
  const log = host?.log ?? surroundings.log.child({ service: 'gateway' });
  const directory = new Directory(bus, { local: host, expected: requiredServices(app) });
  const services = async () => withAppServices(app, await directory.services());
  const gateway: Gateway = {
    settings,
    host,
    bus,
    log,
    tracer,
    directory,
    access: new Access(new KeyCache(settings.data, log), settings.rateLimit),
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
    Promise.race([unit.ready, unit.failed, brokerIsSlow]),
  ]).then(([table, api]) => {
    const routes = [...table.map((declared) => tableRoute(declared, gateway)), ...(api?.routes ?? [])];
    return listen(gateway, { routes, webhooks: api?.webhooks, start: api?.start?.bind(api) }, app);
  });

  return {
    name: 'gateway',
    bus,
    host,
    ready: server.then(({ url }) => url),
    failed: firstFailure(unit.failed, server),
    async stop() {
      await server.then(
        ({ close }) => close(),
        () => {},
      );
      await unit.stop();
    },
  };
}

function startConnection({ settings, log }: Surroundings): Omit<Unit, 'name'> {
  refuseHalfRestored(settings.data);
  const bus = busFor('gateway', settings, log.child({ service: 'gateway' }));
  const connected = bus.connectPatiently();
  return { bus, ready: connected.then(() => undefined), failed: firstFailure(connected), stop: () => bus.close() };
}
