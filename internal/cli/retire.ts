import type { Settings } from '../process/settings.ts';
import { print } from '../process/terminal.ts';
import { UserError } from '../runtime/errors.ts';
import { registeredServices, retire } from '../runtime/link/registry.ts';
import { withDirectory } from './directory.ts';

export const retireService = (name: string, settings: Settings) =>
  withDirectory(settings, async (directory) => {
    const services = await registeredServices(directory.bus);
    const service = services.find((known) => known.name === (name === 'gateway' ? 'ingestion' : name));
    if (!service)
      throw new UserError(`There is no service ${name}. There are: ${services.map((known) => known.name).join(', ')}.`);
    const { answers } = await directory.gather('status', {}, [service.name]);
    if (answers.length > 0)
      throw new UserError(`${name} is running, and would make its consumers again. Stop it first.`);
    await retire(directory.bus, service);
    print(`Retired ${name}: its consumers are gone. Its store stays, to be kept or deleted.`);
  });
