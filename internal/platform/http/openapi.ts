// The OpenAPI document. The gateway imports this file, and with it both libraries, only when the document is asked for.
import swagger from '@fastify/swagger';
import type { FastifyInstance, FastifySchema } from 'fastify';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { VERSION } from '../../runtime/version.ts';
import { problem } from './problem.ts';
import { isRequired, type Route, urlOf } from './route.ts';

const AUDIENCES = {
  anyone: 'Needs no key.',
  owner: "Takes an owner's or an operator's key.",
  operator: "Needs an operator's key.",
};

type Shown = Route & { params?: z.ZodType };

const asShown = (route: Route): Shown =>
  route.documented ? { ...route, query: undefined, body: undefined, ...route.documented() } : route;

function responseOf(description: string, answer: Route['answer']) {
  if (answer === undefined) return z.undefined().describe(description);
  const [mediaType, schema] = typeof answer === 'string' ? [answer, z.unknown()] : ['application/json', answer];
  return { description, content: { [mediaType]: { schema } } };
}

function schemaOf({
  method,
  path,
  summary,
  audience,
  params,
  query,
  body,
  headers = {},
  status = 200,
  answer,
}: Shown): FastifySchema {
  const headerFields = Object.entries(headers).map(([name, help]) => [name, z.string().optional().describe(help)]);
  return {
    operationId:
      method.toLowerCase() + path.replace(/^\/api/, '').replace(/\W+(\w?)/g, (_, next) => next.toUpperCase()),
    summary,
    description: AUDIENCES[audience],
    security: audience === 'anyone' ? [] : [{ key: [] }],
    headers: z.object(Object.fromEntries(headerFields)),
    ...(params && { params }),
    ...(query && { querystring: query }),
    ...(body && { body }),
    response: { [status]: responseOf(summary, answer) },
  };
}

/** `app` is a new instance that never listens: @fastify/swagger describes only the routes that are added after it. */
export async function openApiDocument(app: FastifyInstance, routes: Route[], title: string, description?: string) {
  const { $schema: _, ...schema }: Record<string, unknown> = z.toJSONSchema(problem);
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title, version: VERSION, description },
      components: {
        securitySchemes: { key: { type: 'http', scheme: 'bearer' } },
        responses: { Problem: { description: 'What went wrong', content: { 'application/problem+json': { schema } } } },
      },
    },
    transform: jsonSchemaTransform,
    convertConstToEnum: false,
  });
  const shown = routes.filter(({ hidden }) => !hidden).map(asShown);
  for (const it of shown) app.route({ method: it.method, url: urlOf(it.path), schema: schemaOf(it), handler() {} });
  await app.ready();
  const document = app.swagger();
  // The libraries cannot refer to a shared response, and mark every body as required.
  for (const { method, path, body } of shown) {
    const operation = Reflect.get(document.paths?.[path] ?? {}, method.toLowerCase());
    operation.responses.default = { $ref: '#/components/responses/Problem' };
    if (body) operation.requestBody.required = isRequired(body);
  }
  return document;
}
