import { z } from 'zod';
import type { EventType } from '../../../streams/event.ts';
import { isRejection, UserError } from '../../runtime/api/errors.ts';
import { normalised } from '../../runtime/api/wire.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import type { AppSettings } from '../app/application.ts';
import { eventsOf, servicesIn, servicesOfApp } from '../app/catalogue.ts';
import { publishEvent } from '../client/publish.ts';
import { modulesFrom } from '../config/settings.ts';
import { printJson } from '../config/terminal.ts';
import type { Directory } from '../inspect/directory.ts';
import { jsonIn, optionsFrom, type RequestFlags } from './request.ts';

export async function publish(
  type: string,
  source: string | undefined,
  flags: RequestFlags & { with?: string[] },
  settings: AppSettings,
): Promise<void> {
  if (source === undefined && process.stdin.isTTY) {
    throw new UserError('Give the data as JSON, as the name of a file, or on standard input.');
  }
  const json = jsonIn(source ?? '-');
  const added = await Promise.all(modulesFrom(flags.with, settings).map((path) => servicesIn(path, settings)));
  const declared = [...(await servicesOfApp(settings)), ...added.flat()].flatMap(eventsOf);
  await withAppDirectory(settings, async (directory) => {
    const event = await eventNamed(type, declared, directory);
    try {
      printJson(await publishEvent(directory.bus, event, () => normalised(event.data, json), optionsFrom(flags)));
    } catch (error) {
      throw isRejection(error) ? new UserError(`Nothing was published: ${error.message}`) : error;
    }
  });
}

/** An event of a service whose code is not at hand is checked against the JSON Schema that the service has registered. */
async function eventNamed(type: string, declared: EventType[], directory: Directory): Promise<EventType> {
  const own = declared.filter((event) => event.type === type);
  if (own[0]) return own.find(({ external }) => external) ?? own[0];
  const registered = (await directory.services()).flatMap(({ events }) => events);
  const found = registered.filter((event) => event.type === type);
  const described = found.find(({ external }) => external) ?? found[0];
  if (described) {
    const { summary, version, external, schema } = described;
    return { type, summary, version, external, data: z.fromJSONSchema(schema) };
  }
  const known = new Set([...declared, ...registered].filter(({ external }) => external).map((event) => event.type));
  throw new UserError(
    `No service knows the event ${type}. The external events are: ${[...known].join(', ') || 'none'}.`,
  );
}
