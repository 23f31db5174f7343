import { z } from 'zod';
import { flowGraph, flowOf } from '../../inspect/flow.ts';
import { type SystemStatus, statusOf, systemStatus } from '../../inspect/status.ts';
import { isEmpty, trace } from '../../inspect/trace.ts';
import type { Gateway } from '../gateway.ts';
import { partial, unavailable } from '../paging.ts';
import { notFound } from '../problem.ts';
import { type Route, route } from '../route.ts';

/** How long a status is cached, so that many consoles and scrapers add no load on the services and the broker. */
const STATUS_TTL_MS = 500;

export function observingRoutes(
  { directory, services, trace: traceOf, settings: { cell } }: Gateway,
  title: string,
): Route[] {
  // The broker holds the list of services. Without it, only those last seen and the application's own are known.
  const missing = () => (directory.bus.connected ? [] : ['broker']);

  let latest: Promise<SystemStatus> | undefined;
  function status(): Promise<SystemStatus> {
    latest ??= services()
      .then((declared) => statusOf(directory, declared))
      .finally(() => setTimeout(() => (latest = undefined), STATUS_TTL_MS).unref());
    return latest;
  }

  return [
    route({
      method: 'GET',
      path: '/api/status',
      summary: "The broker's and each service's health, with counters for rates",
      audience: 'operator',
      answer: systemStatus,
      handle: status,
    }),
    route({
      method: 'GET',
      path: '/api/flow',
      summary: 'Which service emits and hears which event',
      audience: 'operator',
      answer: z.lazy(() => flowGraph.unwrap().extend({ unavailable })),
      handle: async () => partial({ ...flowOf(await services()), unavailable: missing() }),
    }),
    route({
      method: 'GET',
      path: '/api/trace/{key}',
      summary: "A key's events as a causal tree, and what it is waiting for",
      audience: 'operator',
      answer: trace,
      async handle({ id }) {
        const found = await traceOf(id.trim());
        if (isEmpty(found) && !found.partial) throw notFound('key');
        return found;
      },
    }),
    route({
      method: 'GET',
      path: '/metrics',
      summary: "Every service's metrics, for Prometheus",
      audience: 'operator',
      answer: 'text/plain',
      async handle({ reply }) {
        const { METRICS_TYPE, metricsOf } = await import('../../telemetry/metrics.ts');
        const text = await metricsOf(await status());
        reply.type(METRICS_TYPE);
        return text;
      },
    }),
    route({
      method: 'GET',
      path: '/asyncapi.json',
      summary: 'The events, as AsyncAPI 3',
      audience: 'anyone',
      answer: 'application/json',
      async handle() {
        const document = (await import('../../inspect/asyncapi.ts')).asyncApiOf(await services(), cell, title);
        return missing().length > 0 ? { ...document, 'x-unavailable': missing() } : document;
      },
    }),
  ];
}
