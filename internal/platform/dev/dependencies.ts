// Works out which files each process depends on. Every process imports the application's module, and through it every
// service, so the imports alone would tie each process to each file.
import { realpathSync } from 'node:fs';
import type { Service } from '../../runtime/api/service.ts';
import { readRoutes } from '../../runtime/routing/table.ts';
import { type AppSettings, type LazyService, serviceBehind } from '../app/application.ts';
import { processNames } from '../app/catalogue.ts';
import { exportsOf } from '../app/modules.ts';
import { asDeclared } from '../app/routes.ts';
import { type Imports, reachable } from './imports.ts';

/**
 * Gives the files behind a process of the application, or of an added module.
 *
 * A service that a module exports was made from that module and its imports, so other services' modules do not matter
 * to it. One that is made in the application's module may have been given anything, and depends on all that is loaded.
 */
export async function dependenciesIn(imports: Imports, settings: AppSettings): Promise<(name: string) => string[]> {
  const app = asDeclared(settings.app);
  const entry = settings.appModule ? [realpathSync(settings.appModule)] : [];
  const loaded = reachable(imports, entry, ({ isDynamic }) => !isDynamic).filter((file) =>
    /\.[cm]?[jt]sx?$/.test(file),
  );
  const modules = await Promise.all(
    loaded
      .filter((file) => !entry.includes(file))
      .map(async (file) => ({ file, exports: await exportsOf(file), size: reachable(imports, [file]).length })),
  );
  // Of the modules that export a value, the one that made it imports least.
  modules.sort((a, b) => a.size - b.size);
  const homeOf = (value: unknown) => modules.find(({ exports }) => exports.includes(value))?.file;

  const dynamicImports = loaded.flatMap((file) => imports[file] ?? []).filter(({ isDynamic }) => isDynamic);
  const importedBy = ({ load }: LazyService<never>) =>
    dynamicImports.filter(({ specifier }) => String(load).includes(specifier)).map(({ file }) => file);

  const ofLoaders = app.services.flatMap((service) => ('load' in service ? importedBy(service) : []));
  const everything = reachable(imports, entry, ({ file, isDynamic }) => !(isDynamic && ofLoaders.includes(file)));
  const ofServices = [...ofLoaders, ...app.services.map(homeOf)];
  const shared = reachable(imports, entry, ({ file }) => !ofServices.includes(file));

  function filesOf(value: unknown): string[] {
    const home = homeOf(value);
    return home ? reachable(imports, [home]) : everything;
  }
  const filesOfService = (service: Service | LazyService<never>) =>
    'load' in service ? [...everything, ...reachable(imports, importedBy(service))] : filesOf(service);

  return (name) => {
    const isWorker = app.workers?.some((it) => it.name === name);
    if (isWorker || (name === 'gateway' && app.gateway?.open)) return reachable(imports, entry);
    if (!processNames(app).includes(name)) return [...shared, ...reachable(imports, [realpathSync(name)])];
    const services = app.services.filter((it) => it.name === serviceBehind(app, name));
    const targets = name === 'gateway' ? readRoutes(app.routes).map(({ target }) => target) : [];
    return [...shared, ...services.flatMap(filesOfService), ...targets.flatMap(filesOf)];
  };
}
