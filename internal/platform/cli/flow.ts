// The commands that read declarations. None of them needs a broker.

import type { ServiceDescription } from '../../runtime/api/description.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { registeredServices } from '../../runtime/sync/registry.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import { type AppSettings, isServiceOf } from '../app/application.ts';
import { checkApplication } from '../app/application-check.ts';
import { describeApp, describeModules, merged } from '../app/descriptions.ts';
import { admitReplacements, checkReplacements } from '../app/replacements.ts';
import { modulesFrom } from '../config/settings.ts';
import { print, printable, printJson } from '../config/terminal.ts';
import { asyncApiOf } from '../inspect/asyncapi.ts';
import { checkFlow } from '../inspect/check.ts';
import { checkSchemas } from '../inspect/compatibility.ts';
import { definitionsOf } from '../inspect/definitions.ts';
import { lineOf } from '../inspect/finding.ts';
import { flowOf } from '../inspect/flow.ts';
import { ownName, titleOf } from '../inspect/graph.ts';
import { mermaidOf } from '../inspect/mermaid.ts';
import { counted, sentence } from '../inspect/words.ts';
import { report } from '../run/supervision.ts';

interface Options {
  with?: string[];
  builtIns: boolean;
  offline?: boolean;
  json?: boolean;
  format?: string;
}

/**
 * The code at hand counts over what a service of the same name has registered, so a change is checked before it runs.
 * `superseded` are the registered descriptions that it counts over.
 */
async function declarations(modules: string[], options: Options, settings: AppSettings) {
  const { app } = settings;
  const named = [...modules, ...modulesFrom(options.with, settings)];
  const [registered, own, given] = await Promise.all([
    options.offline ? [] : onTheBroker(settings),
    options.builtIns ? describeApp(app) : [],
    describeModules(app, named),
  ]);
  const services = merged(
    own,
    registered.filter(({ name, replacement }) => replacement || !isServiceOf(app, name)),
    given,
  );
  if (services.length === 0) throw new UserError('There are no services. Name a module, or leave out --no-built-ins.');
  const superseded = registered.filter((it) => !services.includes(it) && services.some(({ name }) => name === it.name));
  return { services, superseded };
}

const onTheBroker = (settings: AppSettings) =>
  withAppDirectory(settings, ({ bus }) => registeredServices(bus)).catch((error) => {
    if (settings.natsUrl) console.error(printable(`${sentence(messageOf(error))} Its services are left out.`));
    return [];
  });

export async function check(modules: string[], options: Options, settings: AppSettings): Promise<void> {
  if (options.builtIns) await checkApplication(settings);
  const { services, superseded } = await declarations(modules, options, settings);
  const findings = [
    ...(services.some(({ replacement }) => replacement) ? await checkReplacements(settings.app, services) : []),
    ...checkFlow(services),
    ...checkSchemas(services, superseded),
  ];
  const listed = (wanted: boolean) =>
    findings
      .filter(({ severity }) => (severity === 'warning') === wanted)
      .map(({ severity: _, ...finding }) => finding);
  const [problems, warnings] = [listed(false), listed(true)];
  if (problems.length > 0) process.exitCode = 1;
  if (options.json) return printJson({ services: services.map(ownName), problems, warnings });
  print(
    ...problems.map(lineOf),
    ...warnings.map((warning) => `warning: ${lineOf(warning)}`),
    `${problems.length > 0 ? counted(problems.length, 'problem') : 'No problems'} in ${services.map(titleOf).join(', ')}.`,
  );
}

/**
 * Refuses what would keep the flow from ending, if a service of these modules, or of --app, is at fault: an unbounded
 * cycle, a gate that cannot answer, or a replacement that breaks its contract. Gives the modules' services.
 */
export async function refuseCycles(modules: string[], settings: AppSettings): Promise<ServiceDescription[]> {
  const { app, appModule } = settings;
  const [registered, own, added] = await Promise.all([
    onTheBroker(settings),
    describeApp(app),
    describeModules(app, modules),
  ]);
  if (added.some(({ replacement }) => replacement)) await admitReplacements(app, added);
  const given = appModule ? [...own.filter((it) => !added.some(({ name }) => name === it.name)), ...added] : added;
  // A cycle is reported by the first of its services.
  const services = [...given, ...merged(registered, own).filter((it) => !given.some(({ name }) => name === it.name))];
  const fault = checkFlow(services).find(
    ({ rule, service, severity }) =>
      (rule === 'unbounded-cycle' || severity === 'fatal') && given.map(ownName).includes(service),
  );
  if (fault) throw new UserError(lineOf(fault));
  return added;
}

/** For the process in which `quadrille up` has its modules checked. */
export async function checkForUp(modules: string[], settings: AppSettings): Promise<void> {
  const services = await refuseCycles(modules, settings);
  const replaced = services.flatMap(({ name, replacement }) => (replacement ? { name, replacement } : []));
  await report({ kind: 'loaded', services: services.map(({ name }) => name), replaced });
}

export async function flow(modules: string[], options: Options, settings: AppSettings): Promise<void> {
  const formats: Record<string, (services: ServiceDescription[]) => void> = {
    mermaid: (services) => print(...mermaidOf(flowOf(services)).split('\n')),
    asyncapi: (services) => printJson(asyncApiOf(services, settings.cell, settings.app.name)),
    json: (services) => printJson(flowOf(services)),
  };
  const format = options.format ?? (options.json ? 'json' : 'mermaid');
  if (!Object.hasOwn(formats, format)) {
    throw new UserError(`--format must be one of ${Object.keys(formats).join(', ')}, not ${JSON.stringify(format)}.`);
  }
  formats[format]?.((await declarations(modules, options, settings)).services);
}

export async function streams(name: string | undefined, options: Options, settings: AppSettings): Promise<void> {
  const all = definitionsOf((await declarations([], options, settings)).services, settings, settings.cell);
  const one =
    all.streams.find((stream) => stream.name === name) ??
    all.consumers.find(({ config }) => config.durable_name === name)?.config;
  if (name !== undefined && !one) {
    throw new UserError(`There is no stream or consumer ${name}. "quadrille streams" lists them.`);
  }
  printJson(one ?? all);
}
