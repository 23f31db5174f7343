import { serviceBehind } from '../../streams/delivery/services.ts';
import type { ServiceDescription } from '../runtime/description.ts';
import type { Directory } from '../runtime/directory.ts';
import { UserError } from '../runtime/errors.ts';
import { registeredServices } from '../runtime/link/registry.ts';

/** The service that a command's argument names, running or not. */
export async function serviceNamed(name: string, { bus }: Directory): Promise<ServiceDescription> {
  const services = await registeredServices(bus);
  const service = services.find((known) => known.name === serviceBehind(name));
  if (service) return service;
  throw new UserError(
    `There is no service ${name}. There are: ${services.map((known) => known.name).join(', ') || 'none'}.`,
  );
}
