// Serves the routes of an application's table.
import { z } from 'zod';
import { isEventType } from '../../../../streams/event.ts';
import { UserError } from '../../../runtime/api/errors.ts';
import { validate } from '../../../runtime/api/json.ts';
import { validTraceparent } from '../../../runtime/api/telemetry.ts';
import { bodyFor, callOf, successOf } from '../../../runtime/routing/answer.ts';
import { alternativesOf } from '../../../runtime/routing/fields.ts';
import { inputOf, type RequestParts } from '../../../runtime/routing/input.ts';
import { receipt } from '../../../runtime/routing/intake.ts';
import { type DeclaredRoute, schemaOf } from '../../../runtime/routing/table.ts';
import type { Gateway } from '../gateway.ts';
import { CHANGE_TIMEOUT, type Route, route } from '../route.ts';

/** A route, with the name of the service that answers it. */
export type BoundRoute = DeclaredRoute & { readonly service: string };

/** Long enough for a service that `--idle` has stopped to start. */
const READ_TIMEOUT = 10_000;

const IDEMPOTENCY = {
  'Idempotency-Key': 'A repeat with the same key gets the first answer, and has no effect. With other input: 422',
};

const REJECTIONS = { 400: 'Bad input, or a rejection', 404: 'Nothing was found', 409: 'A rejection for a conflict' };

export function tableRoute(declared: BoundRoute, { directory, host }: Gateway): Route {
  const { method, path, audience, target, service } = declared;
  const local = host?.service.name === service ? host : undefined;
  const named = callOf(declared);
  // The host's own copy of the handler is the one that the watchdog knows.
  const hosted = local?.service.handlers.find((one): one is typeof named => 'input' in one && one.name === named.name);
  if (local && !hosted) throw new UserError(`The route ${declared.name} needs ${named.name}, which ${service} lacks.`);
  const call = hosted ?? named;
  const changes = call.kind === 'command';
  return route({
    method,
    path,
    audience,
    summary: declared.summary ?? (isEventType(target) ? target.summary : `The ${call.kind} ${call.name} of ${service}`),
    query: z.unknown(),
    body: z.unknown(),
    documented: () => documentedInput(declared),
    ...(changes && { headers: IDEMPOTENCY }),
    status: successOf(declared),
    statuses: changes ? { ...REJECTIONS, 422: 'The Idempotency-Key was used for other input' } : REJECTIONS,
    answer: isEventType(target) ? receipt : 'application/json',
    async handle({ body, query, request, header, caller, reply }) {
      const sent = inputOf(declared, { body, query, params: request.params } as RequestParts);
      const input = validate(call.input, sent);
      const idempotencyKey = changes ? header('idempotency-key') : undefined;
      const origin = { caller, idempotencyKey, traceparent: validTraceparent(header('traceparent')) };
      const result = local
        ? await local.call(call, input, { ...origin, sent })
        : await directory.send(service, call, sent, { ...origin, timeout: changes ? CHANGE_TIMEOUT : READ_TIMEOUT });
      const json = JSON.stringify(bodyFor(call, result));
      // Fastify would send a result that is a string as plain text.
      reply.type('application/json; charset=utf-8');
      return json;
    },
  });
}

/** Any field may come in any part of a request. The document shows each in its usual place. */
function documentedInput({ method, parameters, fields: { named }, target }: DeclaredRoute) {
  // Where the input is a union, whether a field is needed depends on the others.
  const isUnion = alternativesOf(schemaOf(target)).filter(({ type }) => type === 'object').length > 1;
  const fieldOf = (name: string) => {
    const [first = z.string(), ...more] = named.get(name) ?? [];
    const field = more.length > 0 ? z.union([first, ...more]) : first;
    return isUnion ? z.optional(field) : field;
  };
  const objectOf = (names: readonly string[]) =>
    z.object(Object.fromEntries(names.map((name) => [name, fieldOf(name)])));
  const inPath = objectOf(parameters);
  const rest = objectOf([...named.keys()].filter((name) => !parameters.includes(name)));
  if (method === 'GET' || method === 'DELETE') return { path: inPath, query: rest };
  const body = parameters.length > 0 ? rest : schemaOf(target);
  return { path: inPath, body: body.safeParse({}).success ? body.optional() : body };
}
