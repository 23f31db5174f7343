import { STATUS_CODES } from 'node:http';
import type { FastifyInstance, FastifyRequest, onRequestHookHandler } from 'fastify';
import { type Tracer, validTraceparent } from '../../runtime/api/telemetry.ts';
import { tallyRoute } from '../telemetry/requests.ts';

/** What nginx logs for a client that left before its answer. */
const CLIENT_LEFT = 499;
/** A probe or a poll would start a trace every second, so a read has a span only within a caller's trace. */
const READS = ['GET', 'HEAD'];

/** Counts and times the requests of every route that is added after this, and gives them server spans. */
export function measureRequests(app: FastifyInstance, tracer: Tracer | undefined): void {
  app.addHook('onRoute', (options) => {
    const hook = hookFor(String(options.method), options.url.replace(/:(\w+)/g, '{$1}'), tracer);
    options.onRequest = [hook, ...[options.onRequest ?? []].flat()];
  });
}

function hookFor(method: string, route: string, tracer: Tracer | undefined): onRequestHookHandler {
  const count = tallyRoute(method, route);
  const name = `${method} ${route}`;
  return (request, { raw: response }, done) => {
    const { headers } = request;
    const started = performance.now();
    const parent = tracer && validTraceparent(headers.traceparent);
    const traced = parent || !READS.includes(method) ? tracer : undefined;
    const span = traced?.start({
      service: 'gateway',
      name,
      kind: 'server',
      parent,
      attributes: attributesOf(request, route),
    });
    // Routes pass this header on, so the work that they start becomes a child of this span.
    if (span) headers.traceparent = span.traceparent;
    response.on('close', () => {
      const status = response.headersSent ? response.statusCode : CLIENT_LEFT;
      count(status, (performance.now() - started) / 1000);
      if (!response.headersSent) span?.end();
      else if (status < 500) span?.end(undefined, { 'http.response.status_code': status });
      else span?.end(STATUS_CODES[status], { 'http.response.status_code': status, 'error.type': String(status) });
    });
    done();
  };
}

/** What OpenTelemetry's conventions ask of an HTTP server span. */
function attributesOf({ method, url, protocol, raw, routeOptions }: FastifyRequest, route: string) {
  const [path = '', query] = (routeOptions.config.secretPath ? route : url).split(/\?(.*)/);
  return {
    'http.request.method': method,
    'http.route': route,
    'url.scheme': protocol,
    'url.path': path,
    ...(query && { 'url.query': query }),
    'network.protocol.version': raw.httpVersion,
  };
}
