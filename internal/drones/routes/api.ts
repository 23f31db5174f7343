import type { Api, Gateway } from '../../platform/index.ts';
import type { DroneAppSettings } from '../settings.ts';
import { closureRoutes } from './closures.ts';
import { confirmationRoutes } from './confirmations.ts';
import { createContext } from './context.ts';
import { deliveryRoutes } from './deliveries.ts';
import { droneRoutes } from './drones.ts';
import { eraseByAge, erasureRoutes } from './erasure.ts';
import { fleetRoutes } from './fleet.ts';
import { serveNatsCalls } from './nats-calls.ts';
import { quoteRoutes } from './quotes.ts';
import { requestRoutes } from './requests.ts';
import { searchRoutes } from './search.ts';
import { trackingRoutes } from './tracking.ts';
import { webhookRequests, webhookRoutes } from './webhooks.ts';

export function openApi(gateway: Gateway<DroneAppSettings>): Api {
  const { settings, access, log } = gateway;
  let localUrl = '';
  const context = createContext(gateway, () => settings.publicUrl ?? localUrl);
  return {
    routes: [
      quoteRoutes,
      requestRoutes,
      searchRoutes,
      deliveryRoutes,
      confirmationRoutes,
      trackingRoutes,
      erasureRoutes,
      webhookRoutes,
      droneRoutes,
      fleetRoutes,
      closureRoutes,
    ].flatMap((routesOf) => routesOf(context)),
    webhooks: webhookRequests,
    start(url) {
      localUrl = url;
      if (access.keysRequired && settings.publicUrl === undefined) {
        log.info({ url }, 'tracking links lead to this address; set --public-url to the one that recipients can reach');
      }
      const stopServing = serveNatsCalls(context);
      const stopErasing = eraseByAge(context);
      return () => {
        stopErasing();
        stopServing();
        context.watchers.closeAll();
      };
    },
  };
}
