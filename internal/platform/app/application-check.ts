import { readFile } from 'node:fs/promises';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { AppSettings } from './application.ts';
import { servicesOfApp } from './catalogue.ts';
import { bindRoutes } from './routes.ts';

/** Loads what the application's processes would, with these settings, so that a mistake shows before they run. */
export async function checkApplication(settings: AppSettings): Promise<void> {
  const { app } = settings;
  await app.check?.(settings);
  await servicesOfApp(settings);
  await bindRoutes(app, settings);
  if (!app.console) return;
  await readFile(app.console).catch((error) => {
    throw new UserError(`${app.name}: its console cannot be read: ${messageOf(error)}`);
  });
}
