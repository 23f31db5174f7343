// Works out which files each process depends on. Every process imports the application's module, and through it every
// service, so the imports alone would tie each process to each file.
import { realpathSync } from 'node:fs';
import type { Service } from '../../runtime/api/service.ts';
import type { AppSettings, LazyService } from '../app/application.ts';
import { exportsOf } from '../app/modules.ts';
import { type Imports, reachable } from './imports.ts';

/**
 * Gives the files behind a process of the application, or of an added module.
 *
 * A service that a module exports was made from that module and its imports, so other services' modules do not matter
 * to it. One that is made in the application's module may have been given anything, and depends on all that is loaded.
 */
export async function dependenciesIn(imports: Imports, settings: AppSettings): Promise<(name: string) => string[]> {
  const { app, appModule } = settings;
  const entry = appModule ? [realpathSync(appModule)] : [];
  const loaded = reachable(imports, entry, ({ isDynamic }) => !isDynamic).filter((file) =>
    /\.[cm]?[jt]sx?$/.test(file),
  );
  const modules = await Promise.all(
    loaded.map(async (file) => ({ file, exports: await exportsOf(file), size: reachable(imports, [file]).length })),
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
    const service = app.services.find((it) => it.name === name);
    if (service) return [...shared, ...filesOfService(service)];
    if (name === 'gateway' && !app.gateway) return [...shared, ...routeTargets(app).flatMap(filesOf)];
    const isWorker = app.workers?.some((it) => it.name === name);
    if (name === 'gateway' || isWorker) return reachable(imports, entry);
    return [...shared, ...reachable(imports, [realpathSync(name)])];
  };
}

const routeTargets = (_: unknown): unknown[] => [];
