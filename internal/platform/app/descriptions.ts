import { describe, type ServiceDescription } from '../../runtime/api/description.ts';
import { onlyFollowsEvents } from '../../runtime/sync/wrong-store.ts';
import { readSettings } from '../config/settings.ts';
import { type App, type AppSettings, isServiceOf, requiredServices } from './application.ts';
import { assertOneInEachPlace, servicesIn, servicesOfApp } from './catalogue.ts';

/** No setting changes what a service declares, so the defaults will do, and a bad setting cannot get in the way. */
export const withDefaults = (app: App): AppSettings => ({ ...readSettings({}, app.settings), app, defaultApp: app });

export async function describeModules(app: App, paths: readonly string[]): Promise<ServiceDescription[]> {
  const services = (await Promise.all(paths.map((path) => servicesIn(path, withDefaults(app))))).flat();
  assertOneInEachPlace(services);
  return services.map(describe);
}

const described = new WeakMap<App, Promise<ServiceDescription[]>>();

export function describeApp(app: App): Promise<ServiceDescription[]> {
  const descriptions = described.get(app) ?? servicesOfApp(withDefaults(app)).then((all) => all.map(describe));
  described.set(app, descriptions);
  return descriptions;
}

/** The required services whose stores cannot be rebuilt from events. They can be neither retired nor left out of a backup. */
export async function irreplaceableServices(app: App): Promise<string[]> {
  const stateful = (await describeApp(app)).filter((service) => !onlyFollowsEvents(service));
  return requiredServices(app).filter((name) => stateful.some((service) => service.name === name));
}

/** In order of name. Of two with one name, the later counts. */
export const merged = (...lists: ServiceDescription[][]): ServiceDescription[] =>
  [...new Map(lists.flat().map((service) => [service.name, service])).values()].sort((a, b) =>
    a.name.localeCompare(b.name),
  );

/** Adds the application's services that have not described themselves on the broker. Their code is loaded only then. */
export async function withAppServices(app: App, registered: ServiceDescription[]): Promise<ServiceDescription[]> {
  const known = registered.filter(({ name, handlers }) => handlers.length > 0 || !isServiceOf(app, name));
  const isWhole = app.services.every(({ name }) => known.some((service) => service.name === name));
  return isWhole ? known : merged(await describeApp(app), known);
}
