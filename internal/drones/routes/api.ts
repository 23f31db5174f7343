import type { Api, Gateway } from '../../platform/index.ts';
import type { DroneAppSettings } from '../settings.ts';
import { closureRoutes } from './closures.ts';
import { createContext } from './context.ts';
import { deliveryRoutes } from './deliveries.ts';
import { droneRoutes } from './drones.ts';
import { eraseByAge, erasureRoutes } from './erasure.ts';
import { fleetRoutes } from './fleet.ts';
import { serveNatsCalls } from './nats-calls.ts';
import { requestRoutes } from './requests.ts';
import { webhookRequests, webhookRoutes } from './webhooks.ts';

export function openApi(gateway: Gateway<DroneAppSettings>): Api {
  const context = createContext(gateway);
  return {
    routes: [
      requestRoutes,
      deliveryRoutes,
      erasureRoutes,
      webhookRoutes,
      droneRoutes,
      fleetRoutes,
      closureRoutes,
    ].flatMap((routesOf) => routesOf(context)),
    webhooks: webhookRequests,
    start() {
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
