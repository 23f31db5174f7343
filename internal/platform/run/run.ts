import { resolve } from 'node:path';
import type { Service } from '../../runtime/api/service.ts';
import { type App, type AppSettings, isServiceOf, serviceBehind } from '../app/application.ts';
import { assertOneInEachPlace, processNames, servicesIn } from '../app/catalogue.ts';
import { claimFolder } from '../app/folder-owner.ts';
import { refuseForeignBroker, untilShutOut, withAccessAdvice } from '../data/broker-access.ts';
import { createLog } from '../telemetry/logger.ts';
import { answerDiscovery } from '../telemetry/micro.ts';
import { tracingFromEnvironment } from '../telemetry/tracing.ts';
import type { Surroundings } from './hosting.ts';
import { allocateYoung, holdYoungHeap } from './lean-start.ts';
import { reportAsleep, untilIdle } from './scale-to-zero.ts';
import { stopSignal } from './signals.ts';
import { report, retiredServices, supervisorPid } from './supervision.ts';
import { firstFailure, type Unit } from './unit.ts';
import type { UserCode } from './user-code.ts';

const isPartOf = (app: App, name: string) => processNames(app).includes(name) || isServiceOf(app, name);

const isUserCode = (name: string, { app, appModule }: AppSettings) =>
  isPartOf(app, name) ? appModule !== undefined && isServiceOf(app, serviceBehind(app, name)) : true;

/** Runs services in this process until it is told to stop: by name, from a module, or as given. */
export async function run(wanted: (string | Service)[], settings: AppSettings): Promise<void> {
  const { app } = settings;
  // A worker has no store, and may run without a folder that it can write.
  const usesFolder = (one: string | Service) => one === 'gateway' || (typeof one === 'string' && isServiceOf(app, one));
  const hasUserCode = wanted.some((one) => typeof one === 'string' && isUserCode(one, settings));
  allocateYoung();
  const releaseYoungHeap = holdYoungHeap();
  const log = createLog(settings.logLevel);
  const tracer = tracingFromEnvironment(log);
  const units: Unit[] = [];
  let giveBack: (() => void) | undefined;
  let closeProbe: (() => void) | undefined;
  const userCode = hasUserCode ? new (await import('./user-code.ts')).UserCode(settings, log) : undefined;
  userCode?.start();
  const surroundings: Surroundings = { settings, log, tracer, allowBlocking: () => userCode?.allowBlocking() };
  // A user's code may never finish starting. Until it has, there is nothing to drain, and a signal ends the process.
  let stopped = userCode ? undefined : stopSignal();
  try {
    await refuseForeignBroker(settings);
    // All is loaded before anything starts, so that a mistake in one name leaves no store behind.
    const starters = await Promise.all([...new Set(wanted)].map((one) => startersFor(one, settings, userCode)));
    const chosen = withoutReplaced(starters.flat());
    const services = chosen.flatMap(({ service }) => service ?? []);
    const stores =
      services.length > 0 ? (await import('./take-stores.ts')).takeStores(services, settings, log) : () => {};
    giveBack = await Promise.race([stores, ...(stopped ? [stopped.then(() => undefined)] : [])]);
    if (!giveBack) return;
    for (const { start } of chosen) units.push(start(surroundings));
    if (wanted.some(usesFolder)) claimFolder(settings.data, app);
    stopped ??= stopSignal();
    userCode?.armWatchdog();
    for (const [i, unit] of units.entries()) {
      const service = chosen[i]?.service;
      if (service) answerDiscovery(service, unit, settings.cell, unit.name === 'gateway' ? app.gateway?.calls : []);
    }
    const failed = firstFailure(
      ...units.flatMap(({ failed, ready, bus }) => [failed, ready.then(() => untilShutOut(bus, settings))]),
    );
    closeProbe = await Promise.race([probeOf(units, settings), failed]);
    releaseYoungHeap();
    announce(units, surroundings);
    const why = await Promise.race([stopped, failed, untilIdle(units, settings.idle)]);
    await Promise.all(units.map((unit) => unit.stop()));
    if (why === 'idle') await reportAsleep(units);
  } catch (error) {
    await Promise.allSettled(units.map((unit) => unit.stop()));
    userCode?.release();
    throw await withAccessAdvice(error, settings);
  } finally {
    closeProbe?.();
    giveBack?.();
    await tracer?.flush();
  }
}

async function probeOf(units: Unit[], { host, probePort }: AppSettings) {
  // All that `quadrille up` starts get the same settings, and only one of them can have the port.
  if (probePort === undefined || (supervisorPid && units.every(({ name }) => name !== 'gateway'))) return undefined;
  return (await import('./probe.ts')).openProbe(units, host, probePort);
}

/** A unit that is loaded and can be started. It has `service` if it runs one. */
interface Starter {
  service?: Service | undefined;
  start(surroundings: Surroundings): Unit;
}

function withoutReplaced(starters: Starter[]): Starter[] {
  const services = starters.flatMap(({ service }) => service ?? []);
  assertOneInEachPlace(services);
  const replaced = services.flatMap(({ replaces }) => replaces ?? []);
  return starters.filter(({ service }) => !service || service.replacement || !replaced.includes(service.name));
}

async function startersFor(
  wanted: string | Service,
  settings: AppSettings,
  userCode: UserCode | undefined,
): Promise<Starter[]> {
  const { app } = settings;
  const load = (name: string) =>
    userCode && isUserCode(name, settings) ? userCode.load(name) : servicesIn(name, settings);
  const worker = app.workers?.find(({ name }) => name === wanted);
  if (worker) return [{ start: await (await import('./worker-unit.ts')).loadWorker(worker) }];
  const startService = settings.failover
    ? (await import('./copy-unit.ts')).startCopy
    : (await import('./service-unit.ts')).startService;
  if (wanted === 'gateway' || wanted === app.gateway?.service) {
    const { startGateway } = await import('./gateway-unit.ts');
    const [service] = app.gateway?.service ? await load(app.gateway.service) : [];
    return [{ service, start: (surroundings) => startGateway(service, surroundings, startService) }];
  }
  const loaded = typeof wanted === 'string' ? await load(wanted) : [wanted];
  const services = loaded.filter(({ name }) => !retiredServices.includes(name));
  const module = typeof wanted === 'string' && !isPartOf(app, wanted) ? resolve(wanted) : undefined;
  if (module) await report({ kind: 'loaded', services: services.map(({ name }) => name) });
  return services.map((service) => ({ service, start: (surroundings) => startService(service, surroundings, module) }));
}

function announce(units: Unit[], { log }: Surroundings): void {
  const readiness = units.map(async ({ name, ready }) => {
    const url = await ready;
    log[supervisorPid ? 'debug' : 'info']({ service: name, url }, 'ready');
    return url;
  });
  Promise.all(readiness).then(
    (urls) => report({ kind: 'ready', url: urls.find(Boolean) }),
    () => {},
  );
}
