import { serviceBehind } from '../../streams/delivery/services.ts';
import { answerDiscovery } from '../observe/micro.ts';
import { tracingFromEnvironment } from '../observe/tracing.ts';
import { UserError } from '../runtime/errors.ts';
import type { Service } from '../runtime/service.ts';
import { servicesIn } from './catalogue.ts';
import { holdYoungHeap } from './lean-start.ts';
import { createLog } from './logger.ts';
import type { Surroundings } from './service-unit.ts';
import type { Settings } from './settings.ts';
import { stopSignal } from './signals.ts';
import { restOf, sleepWhenIdle, tell } from './supervision.ts';
import { firstFailure, type Unit } from './unit.ts';

/** Runs services in this process until it is told to stop: by name, from a module, or as given. */
export async function run(wanted: (string | Service)[], settings: Settings): Promise<void> {
  const stopped = stopSignal();
  const releaseYoungHeap = holdYoungHeap();
  const log = createLog(settings.logLevel);
  const tracer = tracingFromEnvironment(log);
  const surroundings: Surroundings = { settings, log, tracer };
  const units: Unit[] = [];
  let closeProbe: (() => void) | undefined;
  try {
    // All is loaded before anything starts, so that a mistake in one name leaves no store behind.
    const starters = await Promise.all([...new Set(wanted)].map((one) => startersFor(one, settings)));
    for (const start of starters.flat()) units.push(start(surroundings));
    for (const { host, bus } of units) if (host) answerDiscovery(host, bus, settings.cell);
    const failed = firstFailure(...units.map((unit) => unit.failed));
    closeProbe = await Promise.race([probeOf(units, settings), failed]);
    releaseYoungHeap();
    announce(units, surroundings);
    const why = await Promise.race([stopped, failed, sleepWhenIdle(units, settings.idle)]);
    await Promise.all(units.map((unit) => unit.stop()));
    if (why === 'sleep') await tell({ asleep: restOf(units) });
  } catch (error) {
    await Promise.allSettled(units.map((unit) => unit.stop()));
    if (!(error instanceof UserError && process.connected)) throw error;
    await tell({ refused: error.message });
    process.exitCode = 1;
  } finally {
    closeProbe?.();
    await tracer?.flush();
  }
}

async function probeOf(units: Unit[], { host, probePort }: Settings) {
  // All that `quadrille up` starts get the same settings, and only one of them can have the port.
  if (probePort === undefined || (process.connected && units.every(({ name }) => name !== 'gateway'))) return undefined;
  return (await import('../observe/probe.ts')).openProbe(units, host, probePort);
}

async function startersFor(
  wanted: string | Service,
  settings: Settings,
): Promise<((surroundings: Surroundings) => Unit)[]> {
  if (typeof wanted === 'string' && serviceBehind(wanted) === 'ingestion')
    return [(await import('./gateway-unit.ts')).startGateway];
  if (wanted === 'simulator') return [(await import('./simulator-unit.ts')).startSimulator];
  const { startService } = await import('./service-unit.ts');
  const services = typeof wanted === 'string' ? await servicesIn(wanted, settings) : [wanted];
  return services.map((service) => (surroundings) => startService(service, surroundings));
}

function announce(units: Unit[], { log }: Surroundings): void {
  const readiness = units.map(async ({ name, ready }) => {
    const url = await ready;
    log[process.connected ? 'debug' : 'info']({ service: name, url }, 'ready');
    return url;
  });
  Promise.all(readiness).then(
    (urls) => tell({ ready: urls.find(Boolean) ?? null }),
    () => {},
  );
}
