// Loads applications and services. Nothing is imported before it is needed, so a process loads only what it runs.
import { existsSync } from 'node:fs';
import type { EventType } from '../../../streams/event.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { inPlace, type Service } from '../../runtime/api/service.ts';
import { type App, type AppSettings, defineApp, isServiceOf, RESERVED_NAMES, serviceBehind } from './application.ts';
import { exportsOf } from './modules.ts';

/** The names that `quadrille run` takes, other than a module's path. */
export const processNames = ({ services, workers = [], gateway }: App): string[] => [
  'gateway',
  ...[...services, ...workers].map(({ name }) => name).filter((name) => name !== gateway?.service),
];

export async function loadApp(path: string): Promise<App> {
  if (!existsSync(path)) throw new UserError(`--app (QUADRILLE_APP) names ${path}, and there is no such file.`);
  const app = (await exportsOf(path)).find((value) => typeof value === 'object' && value && 'services' in value);
  if (!app) throw new UserError(`${path} exports no application. Export the result of defineApp.`);
  try {
    return defineApp(app as App);
  } catch (error) {
    throw new UserError(`Cannot load ${path}: ${messageOf(error)}`);
  }
}

/** One of the application's services by name, or every service that a module exports, each as it runs. */
export async function servicesIn(nameOrPath: string, settings: AppSettings): Promise<Service[]> {
  const { app } = settings;
  const own = app.services.find(({ name }) => name === serviceBehind(app, nameOrPath));
  if (own) {
    const service = 'load' in own ? await own.load(settings) : own;
    if (service?.name !== own.name) {
      throw new UserError(`${app.name}: the loader named ${own.name} must return a service with that same name.`);
    }
    if (service.replaces !== undefined) {
      throw new UserError(`${app.name} lists ${own.name}, which replaces another. Run it with --with instead.`);
    }
    assertSubjectsAreFree(app, service);
    return [service];
  }
  if (!existsSync(nameOrPath)) {
    throw new UserError(`${nameOrPath} is neither a file nor one of ${processNames(app).join(', ')}.`);
  }
  const services = [...new Set(await exportsOf(nameOrPath))].filter(isService);
  if (services.length === 0) {
    throw new UserError(`${nameOrPath} exports no service. Export the result of defineService.`);
  }
  for (const service of services) {
    assertFitsIn(app, service);
    if (services.some((other) => other !== service && other.name === service.name)) {
      throw new UserError(`${nameOrPath} exports two services named ${service.name}.`);
    }
  }
  return Promise.all(services.map(async (service) => inPlace(service, await replacedBy(service, settings))));
}

async function replacedBy({ name, replaces }: Service, settings: AppSettings): Promise<Service | undefined> {
  const { app } = settings;
  if (replaces === undefined) return undefined;
  if (serviceBehind(app, replaces) === app.gateway?.service || replaces === 'gateway') {
    throw new UserError(`${name} cannot replace ${replaces}: the gateway's routes run that code in their own process.`);
  }
  if (!isServiceOf(app, replaces)) {
    const names = app.services.map((service) => service.name).filter((other) => other !== app.gateway?.service);
    throw new UserError(
      `${name} replaces ${replaces}, which is not a service of ${app.name}. These can be replaced: ${names.join(', ')}. ` +
        'To change a service that you have added, keep its name.',
    );
  }
  return (await servicesIn(replaces, settings))[0];
}

/** Refuses two replacements of one service. */
export function assertOneInEachPlace(services: Service[]): void {
  const taken = new Map<string, string>();
  for (const { name, replacement } of services) {
    if (!replacement) continue;
    const other = taken.get(name) ?? replacement.name;
    if (other !== replacement.name) {
      throw new UserError(`${other} and ${replacement.name} both replace ${name}. Leave one of them out.`);
    }
    taken.set(name, other);
  }
}

export async function servicesOfApp(settings: AppSettings): Promise<Service[]> {
  return (await Promise.all(settings.app.services.map(({ name }) => servicesIn(name, settings)))).flat();
}

/** Every event that the service hears or emits. */
export const eventsOf = ({ handlers }: Service): EventType[] =>
  handlers.flatMap((handler) => [
    ...('event' in handler ? [handler.event] : []),
    ...(('emits' in handler && handler.emits) || []),
  ]);

/** Refuses an added service that would take a name or a subject from the platform or the application. */
export function assertFitsIn(app: App, service: Service): void {
  const { name } = service;
  if ([...RESERVED_NAMES, ...processNames(app), app.gateway?.service].includes(name)) {
    throw new UserError(`The name "${name}" is Quadrille's own, or its application's. Give your service another.`);
  }
  assertSubjectsAreFree(app, service);
}

/** A stream on a plain subject would answer its requests. */
function assertSubjectsAreFree({ plainSubjects = [] }: App, service: Service): void {
  const words = [...plainSubjects, 'quadrille'];
  const taken = eventsOf(service).find(({ type }) => words.some((word) => type.startsWith(`${word}.`)));
  if (!taken) return;
  const list = words.map((word) => `"${word}"`).join(' or ');
  throw new UserError(`${service.name} cannot use ${taken.type}: an event's type may not start with ${list}.`);
}

const isService = (value: unknown): value is Service =>
  typeof value === 'object' && value !== null && 'name' in value && 'handlers' in value;
