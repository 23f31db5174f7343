import type { Server } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import type { FastifyHttpOptions, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { localUrl } from '../config/settings.ts';
import { isLoopback } from './access.ts';
import type { Api, Gateway } from './gateway.ts';
import { bodyTooLarge, REQUEST_TIMEOUT_MS } from './large-bodies.ts';
import { measureRequests } from './measure.ts';
import { HttpProblem, notFound, problemFor } from './problem.ts';
import { type Route, route, toFastifyRoute, validatorCompiler } from './route.ts';
import { consoleRoutes } from './routes/console.ts';
import { deadLetterRoutes } from './routes/dead-letters.ts';
import { observingRoutes } from './routes/observing.ts';
import { probeRoutes } from './routes/probes.ts';

const fastify: typeof import('fastify').default = createRequire(import.meta.url)('fastify');

const CLOSE_TIMEOUT_MS = 2000;

function newFastify(options?: FastifyHttpOptions<Server>): FastifyInstance {
  // Without a factory, Fastify loads its default compilers, Ajv and fast-json-stringify, which is slow.
  const unused = () => {
    throw new Error('the compilers are set below');
  };
  return fastify({
    ...options,
    schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
  })
    .setValidatorCompiler(validatorCompiler)
    .setSerializerCompiler(() => JSON.stringify);
}

/** What the gateway shows of the application. */
export interface About {
  name: string;
  summary?: string;
  console?: URL;
}

/** Serves the platform's routes and the application's. */
export async function listen(gateway: Gateway, api: Api, about: About) {
  const { host, port } = gateway.settings;
  if (!isLoopback(host) && !gateway.access.keysRequired) {
    throw new UserError(
      `Without API keys the gateway listens only on loopback, not on ${host}. Run "quadrille keys add --operator".`,
    );
  }
  const app = createApp(gateway, api, about);
  await app.listen({ host, port, backlog: 4096 }).catch((error) => {
    const taken = error.code === 'EADDRINUSE';
    throw new UserError(
      taken
        ? `Port ${port} is taken. Choose another with --port.`
        : `Cannot listen on ${host}:${port}: ${messageOf(error)}`,
    );
  });
  const url = localUrl({ host, port: (app.server.address() as AddressInfo).port });
  const stopApi = api.start?.(url);
  return {
    url,
    async close(): Promise<void> {
      stopApi?.();
      const sweep = setInterval(() => app.server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => app.server.closeAllConnections(), CLOSE_TIMEOUT_MS);
      await app.close();
      clearInterval(sweep);
      clearTimeout(deadline);
    },
  };
}

function createApp(gateway: Gateway, api: Api, about: About): FastifyInstance {
  const { log, tracer } = gateway;

  function sendProblem(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const tooLarge = (error as { code?: string }).code === 'FST_ERR_CTP_BODY_TOO_LARGE';
    const { body, headers } = problemFor(
      tooLarge ? new HttpProblem(413, bodyTooLarge(request.routeOptions.bodyLimit)) : error,
    );
    if (body.status === 500) log.error({ err: error, route: request.routeOptions.url }, 'request failed');
    reply.code(body.status).headers(headers).send(body);
  }

  const app = newFastify({
    requestTimeout: REQUEST_TIMEOUT_MS,
    http: { headersTimeout: 30_000 },
    return503OnClosing: false,
    routerOptions: { maxParamLength: 2048, ignoreTrailingSlash: true },
    frameworkErrors: sendProblem,
  });
  measureRequests(app, tracer);
  app.decorateRequest('caller');
  app.setErrorHandler(sendProblem);
  app.setNotFoundHandler((request, reply) => sendProblem(notFound('route; /openapi.json lists them'), request, reply));
  // Every body is read as JSON, whatever its content type, because `curl -d` labels it as a form.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  let document: Promise<unknown> | undefined;
  const routes: Route[] = [
    ...api.routes,
    ...deadLetterRoutes(gateway),
    ...observingRoutes(gateway, about.name),
    ...probeRoutes(gateway),
    ...consoleRoutes(about),
    route({
      method: 'GET',
      path: '/openapi.json',
      summary: 'This document',
      audience: 'anyone',
      answer: 'application/json',
      async handle() {
        const { openApiDocument } = await import('./openapi.ts');
        document ??= openApiDocument(newFastify(), { ...api, routes }, about.name, about.summary);
        return document;
      },
    }),
  ];
  for (const declared of routes) {
    try {
      app.route(toFastifyRoute(declared, gateway.access));
    } catch (error) {
      if (error instanceof UserError) throw error;
      throw new UserError(`The route ${declared.method} ${declared.path} cannot be served: ${messageOf(error)}`);
    }
  }
  return app;
}
