// Every import here is lazy, so that a process loads only what it runs.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { messageOf, UserError } from '../runtime/errors.ts';
import type { Service } from '../runtime/service.ts';
import type { Settings } from './settings.ts';

const BUILT_IN: Record<string, (settings: Settings) => Promise<Service>> = {
  gateway: async () => (await import('../services/ingestion/service.ts')).ingestionService,
  package: async () => (await import('../services/package/service.ts')).packageService,
  drone: async (settings) => {
    const { droneService } = await import('../services/drone/service.ts');
    return droneService({ fleet: await fleetIn(settings), droneSilence: settings.droneSilence });
  },
  delivery: async (settings) => (await import('../services/delivery/service.ts')).deliveryService(settings),
  notifier: async (settings) => (await import('../services/notifier/service.ts')).notifierService(settings),
};

export const BUILT_IN_SERVICES = Object.keys(BUILT_IN);

/** Names of files in the data folder, and of connections. */
const RESERVED = [...BUILT_IN_SERVICES, 'ingestion', 'simulator', 'keys', 'cli', 'up'];

export async function fleetIn({ fleet }: Settings) {
  if (fleet === undefined) return undefined;
  const [{ readJsonFile }, { fleetFile }] = await Promise.all([
    import('./input.ts'),
    import('../services/drone/fleet.ts'),
  ]);
  return readJsonFile(fleet, 'fleet file', fleetFile);
}

/** A built-in service by name, or every service that a module exports. */
export async function servicesIn(nameOrPath: string, settings: Settings): Promise<Service[]> {
  if (Object.hasOwn(BUILT_IN, nameOrPath)) return [await (BUILT_IN[nameOrPath] as (typeof BUILT_IN)[string])(settings)];
  if (!existsSync(nameOrPath)) {
    throw new UserError(`${nameOrPath} is neither a file nor one of ${BUILT_IN_SERVICES.join(', ')}, simulator.`);
  }
  const exported = await import(pathToFileURL(resolve(nameOrPath)).href).catch((error) => {
    throw new UserError(`Cannot load ${nameOrPath}: ${messageOf(error)}`);
  });
  const services = [...new Set(Object.values(exported).flat())].filter(isService);
  if (services.length === 0)
    throw new UserError(`${nameOrPath} exports no service. Export the result of defineService.`);
  for (const { name } of services) assertNameIsFree(name);
  return services;
}

export function assertNameIsFree(name: string): void {
  if (RESERVED.includes(name)) throw new UserError(`The name "${name}" is Quadrille's own. Give your service another.`);
}

const isService = (value: unknown): value is Service =>
  typeof value === 'object' && value !== null && 'name' in value && 'handlers' in value;
