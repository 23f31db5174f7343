import type { ServiceDescription } from '../../runtime/api/description.ts';
import { UserError } from '../../runtime/api/errors.ts';
import { registeredServices } from '../../runtime/sync/registry.ts';
import type { Directory } from '../inspect/directory.ts';

/** The service that a command's argument names, running or not. A replacement is known by both of its names. */
export async function serviceNamed(name: string, { bus, gatewayService }: Directory): Promise<ServiceDescription> {
  const services = await registeredServices(bus);
  const service =
    services.find((known) => known.name === (name === 'gateway' ? gatewayService : name)) ??
    services.find(({ replacement }) => replacement === name);
  if (service) return service;
  throw new UserError(
    `There is no service ${name}. There are: ${services.map((known) => known.name).join(', ') || 'none'}.`,
  );
}
