// The OpenAPI document. The gateway imports this file, and with it both libraries, only when the document is asked for.
import swagger from '@fastify/swagger';
import type { FastifyInstance, FastifySchema } from 'fastify';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { VERSION } from '../../runtime/version.ts';
import type { Api, OutgoingRequest } from './gateway.ts';
import { LARGE_BODY_BYTES } from './large-bodies.ts';
import { problem } from './problem.ts';
import { isRequired, MAX_BODY_BYTES, type Route, urlOf } from './route.ts';

const AUDIENCES = {
  anyone: 'Needs no key.',
  owner: "Takes an owner's or an operator's key.",
  operator: "Needs an operator's key.",
};

const JSON_TYPE = 'application/json';
const PROBLEM_CONTENT = { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } };
const BODILESS = [204, 304];

const PROBLEM_HEADERS: Record<number, Record<string, string>> = {
  401: { 'WWW-Authenticate': 'Bearer' },
  429: { 'Retry-After': 'In seconds' },
  503: { 'Retry-After': 'In seconds' },
};

function responseOf({ summary, answer, formats = [] }: Route) {
  if (answer === undefined) return z.undefined().describe(summary);
  const any = (type: string) => [type, { schema: type === JSON_TYPE ? z.unknown() : z.string() }];
  const first = typeof answer === 'string' ? any(answer) : [JSON_TYPE, { schema: answer }];
  return { description: summary, content: Object.fromEntries([first, ...formats.map(any)]) };
}

/** Every status but the usual one, with what it means. */
function otherStatuses({ method, path, audience, bodyLimit = MAX_BODY_BYTES, statuses }: Route) {
  const needsKey = audience !== 'anyone';
  const hasId = path.includes('{');
  return {
    ...((hasId || method !== 'GET' || path.startsWith('/api/')) && { 400: 'Bad input' }),
    ...(needsKey && { 401: 'No valid key', 429: "Past one of the key's limits" }),
    403: needsKey ? 'The caller may not do this' : 'A gateway without keys answers only to localhost',
    ...(hasId && { 404: 'There is no such thing, or the caller may not see it' }),
    ...(bodyLimit > LARGE_BODY_BYTES && { 408: 'The body arrived too slowly. Send it again' }),
    ...(method !== 'GET' && { 413: `Too large. The body may have ${bodyLimit} bytes` }),
    500: 'An internal error',
    503: 'Not possible at the moment. Try again later',
    ...statuses,
  };
}

function headersOf(headers: Record<string, string> | undefined) {
  const described = Object.entries(headers ?? {}).map(([name, description]) => [
    name,
    { description, schema: { type: 'string' } },
  ]);
  return headers && { headers: Object.fromEntries(described) };
}

function describeResponses({ responses }: Operation, route: Route): void {
  const usual = Object.assign(responses[route.status ?? 200] ?? {}, headersOf(route.answerHeaders));
  // A route that answers with a page shows its errors as a page too.
  const page = route.formats?.includes('text/html') && { 'text/html': { schema: { type: 'string' } } };
  for (const [code, description] of Object.entries(otherStatuses(route))) {
    const status = Number(code);
    if (status >= 400) {
      responses[status] = {
        description,
        ...headersOf(PROBLEM_HEADERS[status]),
        content: { ...PROBLEM_CONTENT, ...page },
      };
    } else responses[status] = { ...(!BODILESS.includes(status) && usual), description };
  }
  responses.default = { $ref: '#/components/responses/Problem' };
}

/** A structured CloudEvent carries the body as its data. A binary one is the plain body with more headers. */
function describeCloudEvents({ requestBody }: Operation): void {
  const text = { type: 'string' };
  const data = requestBody?.content[JSON_TYPE]?.schema;
  const properties = { specversion: text, id: text, source: text, type: text, data };
  const schema = { type: 'object', required: Object.keys(properties), properties };
  Object.assign(requestBody?.content ?? {}, { 'application/cloudevents+json': { schema } });
}

function schemaOf(route: Route): FastifySchema {
  const { method, path, summary, audience, documented, query, body, headers = {}, status = 200 } = route;
  const headerFields = Object.entries(headers).map(([name, help]) => [name, z.string().optional().describe(help)]);
  return {
    operationId:
      method.toLowerCase() + path.replace(/^\/api/, '').replace(/\W+(\w?)/g, (_, next) => next.toUpperCase()),
    summary,
    description: AUDIENCES[audience],
    security: audience === 'anyone' ? [] : [{ key: [] }],
    headers: z.object(Object.fromEntries(headerFields)),
    ...(query && !documented && { querystring: query }),
    ...(body && !documented && { body }),
    response: { [status]: responseOf(route) },
  };
}

type JsonSchema = z.core.JSONSchema.BaseSchema;

interface Operation {
  operationId: string;
  parameters?: { in: string }[];
  requestBody?: { required: boolean; content: Record<string, { schema: unknown }> };
  responses: Record<string, object>;
}

/** The libraries fail on a schema that is recursive or has an id. Such a one goes into `schemas`, to be referred to. */
function describeInput(
  operation: Operation,
  input: ReturnType<NonNullable<Route['documented']>>,
  schemas: Record<string, JsonSchema>,
): void {
  const { $schema: _, ...converted } = z.toJSONSchema(z.object(input), {
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      if (zodSchema._zod.def.type === 'date') Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
    },
  });
  const text = JSON.stringify(converted).replaceAll('"$ref":"#', `$&/components/schemas/${operation.operationId}`);
  const { properties: parts, $defs } = JSON.parse(text);
  if ($defs) schemas[operation.operationId] = { $defs };
  const parameters = ['path', 'query'].flatMap((place) =>
    Object.entries(parts[place]?.properties ?? {}).map(([name, schema]) => {
      const required = place === 'path' || Boolean(parts[place].required?.includes(name));
      return { in: place, name, required, schema };
    }),
  );
  operation.parameters = [...parameters, ...(operation.parameters ?? []).filter((one) => one.in === 'header')];
  if (!parts.body) return;
  operation.requestBody = { required: isRequired(input.body), content: { 'application/json': { schema: parts.body } } };
}

function describeWebhook({ summary, headers = {}, body, responses }: OutgoingRequest) {
  const { $schema: _, ...schema } = z.toJSONSchema(body, { unrepresentable: 'any' });
  const parameters = Object.entries(headers).map(([name, description]) => {
    return { in: 'header', name, description, required: true, schema: { type: 'string' } };
  });
  return {
    post: {
      summary,
      parameters,
      requestBody: { required: true, content: { 'application/json': { schema } } },
      responses: Object.fromEntries(
        Object.entries(responses).map(([status, description]) => [status, { description }]),
      ),
    },
  };
}

/** `app` is a new instance that never listens: @fastify/swagger describes only the routes that are added after it. */
export async function openApiDocument(app: FastifyInstance, api: Api, title: string, description?: string) {
  const { $schema: _, ...schema }: Record<string, unknown> = z.toJSONSchema(problem);
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title, version: VERSION, description },
      components: {
        securitySchemes: { key: { type: 'http', scheme: 'bearer' } },
        responses: { Problem: { description: 'What went wrong', content: PROBLEM_CONTENT } },
      },
    },
    transform: jsonSchemaTransform,
    convertConstToEnum: false,
  });
  const shown = api.routes.filter(({ hidden }) => !hidden);
  for (const it of shown) app.route({ method: it.method, url: urlOf(it.path), schema: schemaOf(it), handler() {} });
  await app.ready();
  const document = app.swagger();
  // The libraries cannot refer to a shared response, and mark every body as required.
  const schemas: Record<string, JsonSchema> = { Problem: schema };
  for (const route of shown) {
    const { method, path, body, documented } = route;
    const operation = Reflect.get(document.paths?.[path] ?? {}, method.toLowerCase());
    describeResponses(operation, route);
    if (documented) describeInput(operation, documented(), schemas);
    else if (body) operation.requestBody.required = isRequired(body);
    if (route.takesCloudEvents) describeCloudEvents(operation);
  }
  Object.assign(Reflect.get(document, 'components').schemas, schemas);
  const webhooks = Object.entries(api.webhooks ?? {}).map(([name, request]) => [name, describeWebhook(request)]);
  return webhooks.length > 0 ? { ...document, webhooks: Object.fromEntries(webhooks) } : document;
}
