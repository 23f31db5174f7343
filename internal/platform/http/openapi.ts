// The OpenAPI document. The gateway imports this file, and with it both libraries, only when the document is asked for.
import swagger from '@fastify/swagger';
import type { FastifyInstance, FastifySchema } from 'fastify';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { VERSION } from '../../runtime/version.ts';
import type { Api, OutgoingRequest } from './gateway.ts';
import { problem } from './problem.ts';
import { isRequired, type Route, urlOf } from './route.ts';

const AUDIENCES = {
  anyone: 'Needs no key.',
  owner: "Takes an owner's or an operator's key.",
  operator: "Needs an operator's key.",
};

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
  documented,
  query,
  body,
  headers = {},
  status = 200,
  answer,
}: Route): FastifySchema {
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
    response: { [status]: responseOf(summary, answer) },
  };
}

type JsonSchema = z.core.JSONSchema.BaseSchema;

interface Operation {
  operationId: string;
  parameters?: { in: string }[];
  requestBody?: object;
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
        responses: { Problem: { description: 'What went wrong', content: { 'application/problem+json': { schema } } } },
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
  const schemas: Record<string, JsonSchema> = {};
  for (const { method, path, body, documented } of shown) {
    const operation = Reflect.get(document.paths?.[path] ?? {}, method.toLowerCase());
    operation.responses.default = { $ref: '#/components/responses/Problem' };
    if (documented) describeInput(operation, documented(), schemas);
    else if (body) operation.requestBody.required = isRequired(body);
  }
  Object.assign(Reflect.get(document, 'components').schemas, schemas);
  const webhooks = Object.entries(api.webhooks ?? {}).map(([name, request]) => [name, describeWebhook(request)]);
  return webhooks.length > 0 ? { ...document, webhooks: Object.fromEntries(webhooks) } : document;
}
