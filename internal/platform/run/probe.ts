import { once } from 'node:events';
import { createServer } from 'node:http';
import { describeHandlers } from '../../runtime/api/description.ts';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { copiesOf, readReports } from '../inspect/copies.ts';
import { consumersOf, healthOf, type ServiceHealth, summed } from '../inspect/status.ts';
import { METRICS_TYPE, metricsOf } from '../telemetry/metrics.ts';
import { whyNotReady } from '../telemetry/readiness.ts';
import type { Unit } from './unit.ts';

type Answer = [status: number, body: string, type?: string];

/**
 * Serves /healthz, /readyz and /metrics about this process's units alone, and returns a function that stops it. It uses
 * Node's own server, so that a service's process need not load Fastify.
 */
export async function openProbe(units: Unit[], host: string, port: number): Promise<() => void> {
  const started = new Set<Unit>();
  for (const unit of units) {
    unit.ready.then(
      () => started.add(unit),
      () => {},
    );
  }

  async function answer(path: string | undefined): Promise<Answer> {
    if (path === '/healthz') return [200, 'ok\n'];
    if (path === '/metrics') return [200, await ownMetrics(units), METRICS_TYPE];
    if (path !== '/readyz') return [404, 'There are /healthz, /readyz and /metrics.\n'];
    const reasons = units.flatMap((unit) => {
      const reason = whyNotReady(unit) ?? (started.has(unit) ? undefined : 'starting');
      return reason ? `${unit.name}: ${reason}\n` : [];
    });
    return reasons.length > 0 ? [503, reasons.join('')] : [200, 'ok\n'];
  }

  const server = createServer(async (request, response) => {
    const answered = answer(request.url?.split('?')[0]).catch((error): Answer => [503, `${messageOf(error)}\n`]);
    const [status, body, type = 'text/plain; charset=utf-8'] = await answered;
    response.writeHead(status, { 'content-type': type }).end(body);
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new UserError(`Cannot listen on --probe-port ${port}: ${messageOf(error)}`);
  });
  return () => server.close().closeAllConnections();
}

async function ownMetrics(units: Unit[]): Promise<string> {
  const now = Date.now();
  const standingBy: Pick<ServiceHealth, 'name' | 'copies'>[] = [];
  const healths = units.map(async ({ host, copy, bus }) => {
    const name = host?.service.name ?? copy?.record.service;
    if (!name) return [];
    const copies = copy ? copiesOf(name, await readReports(bus, name), false) : [];
    // The call fails if the copy has just been replaced.
    const own = await host
      ?.call(host.operations.status, {})
      .catch((error) => (copy ? undefined : Promise.reject(error)));
    if (!host || !own) {
      standingBy.push({ name, copies });
      return [];
    }
    const consumers = await consumersOf(bus, { name, handlers: describeHandlers(host.service) });
    return healthOf(name, own, consumers, now, { copies });
  });
  const reachable = units.every(({ bus }) => bus.connected);
  return metricsOf(summed(reachable, (await Promise.all(healths)).flat(), now), standingBy);
}
