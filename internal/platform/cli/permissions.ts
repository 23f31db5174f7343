import type { EventType } from '../../../streams/event.ts';
import { cellNames } from '../../../streams/jetstream.ts';
import { type Declared, describeHandlers } from '../../runtime/api/description.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { answersTo } from '../../runtime/api/gates.ts';
import type { Service } from '../../runtime/index.ts';
import { readOptions } from '../ambassador/options.ts';
import { ambassadorService } from '../ambassador/service.ts';
import type { App, AppSettings } from '../app/application.ts';
import { assertFitsIn, eventsOf, servicesIn, servicesOfApp } from '../app/catalogue.ts';
import { print, printJson } from '../config/terminal.ts';
import { merged, type Permissions } from '../permissions/grants.ts';
import * as rights from '../permissions/permissions.ts';
import { usersConfig } from '../permissions/users.ts';

interface Options {
  ambassador?: string[];
  json?: boolean;
  withClient?: boolean;
  /** The ids given for each kind of the application's clients, by its name in camel case. */
  clients: Record<string, string[] | undefined>;
}

const declared = (service: Service): Declared => ({ name: service.name, handlers: describeHandlers(service) });

export async function printPermissions(modules: string[], options: Options, settings: AppSettings): Promise<void> {
  const names = cellNames(settings.cell);
  const { app } = settings;
  const ofApp = await servicesOfApp(settings);
  const added = (await Promise.all(modules.map((path) => servicesIn(path, settings)))).flat();
  const own = ofApp.map(declared);
  const ofModules = added.map(declared);
  const all = [
    ...own,
    ...ofModules,
    ...(options.ambassador ?? []).map((flag) => ambassadorIn(app, flag, ofApp.flatMap(eventsOf))),
  ];
  const inGateway = own.find(({ name }) => name === app.gateway?.service);
  const calls = app.gateway?.calls?.map(({ subject }) => subject) ?? [];
  const external = [...ofApp, ...added].flatMap(eventsOf).flatMap(({ type, external }) => (external ? type : []));
  const granted: [string, Permissions][] = [['gateway', rights.forGateway(inGateway, calls, own, all, names)]];
  // A replacement shares the user of the service that it replaces, so that either can run with the same login.
  const replacements = ofModules.filter((_, i) => added[i]?.replacement);
  for (const service of all.filter((it) => it !== inGateway && !replacements.includes(it))) {
    const inItsPlace = replacements.filter(({ name }) => name === service.name);
    granted.push([service.name, merged(...[service, ...inItsPlace].map((it) => rights.forService(it, names)))]);
  }
  for (const { name, load } of app.workers ?? []) granted.push([name, rights.forWorker(name, await load(), names)]);
  granted.push(['cli', rights.forOperator(external, own, all, names)]);
  if (options.withClient) granted.push(['client', rights.forProgram(external, all, names)]);
  for (const kind of app.clients ?? []) {
    for (const id of options.clients[kind.name.replace(/-(.)/g, (_, next) => next.toUpperCase())] ?? []) {
      const user = await kind.user(id);
      granted.push([user.name, rights.forClient(user.name, user, names)]);
    }
  }
  const doubled = granted.find(([name], i) => granted.findIndex(([other]) => other === name) !== i);
  if (doubled) throw new UserError(`${doubled[0]} is given twice.`);
  const users = granted.map(([name, permissions]) => ({
    user: names.subject(name),
    permissions: rights.inDomain(permissions, settings.jsDomain),
  }));
  if (options.json) printJson({ users });
  else print(...usersConfig(users));
}

/** Permissions depend only on what a service hears and emits, so an ambassador's target plays no part. */
function ambassadorIn(app: App, flag: string, known: EventType[]): Declared {
  const [name, on = '', emits = ''] = flag.split(':');
  const isAnswered = (event: EventType) => answersTo(event).some((type) => emits.split(',').includes(type));
  const gates = known.some((event) => on.split(',').includes(event.type) && isAnswered(event));
  try {
    const service = ambassadorService(readOptions({ name, on, emits, gates, target: 'http://localhost' }, {}), known);
    assertFitsIn(app, service);
    return declared(service);
  } catch (error) {
    throw new UserError(`--ambassador must be like sms:order.placed:sms.sent. ${messageOf(error)}`);
  }
}
