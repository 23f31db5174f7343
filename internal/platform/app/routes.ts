// How an application's table of routes fits its services and the platform's own routes.
import { mistake } from '../../../streams/declaring.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Service } from '../../runtime/api/service.ts';
import {
  type DeclaredRoute,
  isEventRoute,
  parametersIn,
  type RouteTable,
  readRoutes,
  serviceOf,
  withoutService,
} from '../../runtime/routing/table.ts';
import { PLATFORM_ROUTES } from '../http/platform-routes.ts';
import type { BoundRoute } from '../http/routes/application.ts';

interface Loader<S> {
  readonly name: string;
  load(settings: S): Promise<Service> | Service;
  /** On the entry that `withRoutes` has made: the application's own entries that it stands for. */
  readonly declared?: readonly Entry<S>[];
}

type Entry<S> = Service | Loader<S>;

interface Routed<S> {
  readonly services: readonly Entry<S>[];
  readonly routes?: RouteTable;
  readonly gateway?: { readonly service?: string | undefined };
}

const GATEWAY = 'gateway';

const isLoaded = <S>(entry: Entry<S>): entry is Service => !('load' in entry);
const loaded = <S>(entry: Entry<S>, settings: S) => (isLoaded(entry) ? entry : entry.load(settings));

/** Takes back what `withRoutes` has added, as an application may be defined again, or made from another. */
export function asDeclared<A extends Routed<never>>(app: A): A {
  if (!Array.isArray(app.services) || !app.services.some((entry) => entry?.declared)) return app;
  const services = app.services.flatMap((entry) => entry?.declared ?? [entry]);
  return {
    ...app,
    services,
    ...(app.gateway?.service === GATEWAY && { gateway: { ...app.gateway, service: undefined } }),
  };
}

/**
 * Checks the table. If it has events, the service in the gateway's process gets the commands that store them. An
 * application without such a service gets one, so that the store is run, backed up and permitted like any other.
 */
export function withRoutes<A extends Routed<never>>(app: A): A {
  const routes = readRoutes(app.routes);
  for (const route of routes) {
    const own = PLATFORM_ROUTES.find(
      ({ method, path }) => method === route.method && parametersIn(route.path, { path }),
    );
    if (own) mistake(`the route ${route.name} clashes with Quadrille's own ${own.method} ${own.path}`);
    const isServed = isEventRoute(route) || serviceOf(route, app.services.filter(isLoaded));
    if (!isServed && app.services.every(isLoaded)) mistake(withoutService(route));
  }
  if (!routes.some(isEventRoute)) return app;
  const name = app.gateway?.service ?? GATEWAY;
  const own = app.services.find((entry) => entry.name === name);
  const storing: Loader<never> = {
    name,
    declared: own ? [own] : [],
    async load(settings) {
      const { INTAKE, withIntake } = await import('../../runtime/routing/intake.ts');
      return withIntake(own ? await loaded(own, settings) : INTAKE, routes);
    },
  };
  const services = own ? app.services.map((entry) => (entry === own ? storing : entry)) : [...app.services, storing];
  return { ...app, services, gateway: { ...app.gateway, service: name } };
}

/** Finds the service behind each route. Loaders run only if a route needs one of their services. */
export async function bindRoutes<S>(app: Routed<S>, settings: S): Promise<BoundRoute[]> {
  const { services: entries } = asDeclared(app);
  const routes = readRoutes(app.routes);
  const nameIn = (services: Service[], route: DeclaredRoute) =>
    isEventRoute(route) ? app.gateway?.service : serviceOf(route, services)?.name;
  const atHand = entries.filter(isLoaded);
  const services = routes.every((route) => nameIn(atHand, route))
    ? atHand
    : await Promise.all(entries.map((entry) => loaded(entry, settings)));
  return routes.map((route) => {
    const service = nameIn(services, route);
    if (service === undefined) throw new UserError(`Cannot serve the application: ${withoutService(route)}.`);
    return { ...route, service };
  });
}
