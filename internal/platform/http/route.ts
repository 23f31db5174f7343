import type { FastifyReply, FastifyRequest, FastifySchemaCompiler, RouteOptions } from 'fastify';
import type { z } from 'zod';
import { looseKeys } from '../../../streams/coercion.ts';
import { AUDIENCES, type Audience, type Caller } from '../../runtime/api/caller.ts';
import { type CloudEvent, type HeaderReader, type Message, readMessage } from '../../runtime/api/cloud-event.ts';
import { isRejection, Rejection, UserError } from '../../runtime/api/errors.ts';
import { parseJson, validate } from '../../runtime/api/json.ts';
import type { Method } from '../../runtime/routing/table.ts';
import type { Access } from './access.ts';
import { admitBody, LARGE_BODY_BYTES } from './large-bodies.ts';

export const MAX_BODY_BYTES = 64 * 1024;

/** The timeout of a call that changes state. It is longer than a read's, as a call that timed out may still take effect. */
export const CHANGE_TIMEOUT = 15_000;

export interface Exchange<Query, Body> {
  /** The path's first parameter, whatever its name. `request.params` has all of them. */
  id: string;
  query: Query;
  body: Body;
  /** The CloudEvent whose data the body was, on a route that takes them. */
  event: CloudEvent | undefined;
  header: HeaderReader;
  caller: Caller;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** One declaration gives the route, its guard, its validation and its part of the OpenAPI document. */
export interface Route<Query = unknown, Body = unknown> {
  method: Method;
  path: string;
  summary: string;
  audience: Audience;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** Takes the place of `body` for an operator, who may have to give fields that an owner's key implies. */
  operatorsBody?: z.ZodType<Body>;
  bodyLimit?: number;
  /** What the OpenAPI document shows in place of `query` and `body`, for a route that validates its input itself. */
  documented?(): { path: z.ZodObject; query?: z.ZodObject; body?: z.ZodType };
  /** The body may also be the data of a CloudEvent, in structured or binary mode. */
  takesCloudEvents?: boolean;
  /** Request headers, with what each does. */
  headers?: Record<string, string>;
  /** 200 if absent. */
  status?: number;
  /** A schema for JSON, or a media type. */
  answer?: z.ZodType | string;
  /** Further media types, which `Accept` can ask for. */
  formats?: readonly string[];
  /** Response headers, with what each holds. */
  answerHeaders?: Record<string, string>;
  /** What each further status means. The document has those that the audience, the path and the body imply. */
  statuses?: Record<number, string>;
  /** The path holds a secret, so it is kept out of spans. */
  secretPath?: boolean;
  /** Kept out of the OpenAPI document. */
  hidden?: boolean;
  handle(exchange: Exchange<Query, Body>): unknown;
}

export const route = <Query, Body>(declared: Route<Query, Body>): Route => declared;

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
  interface FastifyContextConfig {
    secretPath?: boolean | undefined;
  }
}

const NO_FIELDS = looseKeys({}).nullish();

/** Fastify's form of an OpenAPI path: `/orders/{id}` becomes `/orders/:id`. */
export const urlOf = (path: string): string => path.replace(/\{(\w+)\}/g, ':$1');

export const isRequired = (body: z.ZodType | undefined): boolean => body?.safeParse(undefined).success === false;

/** Has Fastify validate with the runtime's compiled schemas, whose errors name each field at fault. */
export const validatorCompiler: FastifySchemaCompiler<z.ZodType> =
  ({ schema }) =>
  (input) => {
    try {
      return { value: validate(schema, { ...input }) };
    } catch (error) {
      if (isRejection(error)) return { error };
      throw error;
    }
  };

/** A route may come from plain JavaScript, where nothing else would notice a guard that is misspelt. */
function assertWellFormed({ method, path, audience, handle }: Route): void {
  const refuse = (problem: string): never => {
    throw new UserError(`The route ${method} ${path} ${problem}.`);
  };
  if (!/^\/[^:*]*$/.test(path)) refuse('needs a path like /api/orders/{id}, without ":" or "*"');
  if (!AUDIENCES.includes(audience)) refuse(`needs an audience, which is one of: ${AUDIENCES.join(', ')}`);
  if (typeof handle !== 'function') refuse('needs a function named handle');
}

export function toFastifyRoute(declared: Route, access: Access): RouteOptions {
  assertWellFormed(declared);
  const { method, path, audience, status = 200, bodyLimit = MAX_BODY_BYTES } = declared;
  // An API that ignored a parameter such as `dryRun` would seem to have obeyed it. Pages and probes take any.
  const querystring = declared.query ?? (path.startsWith('/api/') ? NO_FIELDS : undefined);
  const idName = /\{(\w+)\}/.exec(path)?.[1] ?? '';
  return {
    method,
    url: urlOf(path),
    bodyLimit,
    config: { secretPath: declared.secretPath },
    schema: querystring ? { querystring } : {},
    // This runs before the body is read, so that a refused request costs no parsing.
    onRequest(request, reply, done) {
      const admit = () => {
        request.caller = access.admit(request.headers, audience);
        if (bodyLimit > LARGE_BODY_BYTES) admitBody(request, reply, done);
        else done();
      };
      const keysCurrent = audience === 'anyone' ? undefined : access.whenCurrent();
      if (keysCurrent) keysCurrent.then(admit).catch(done);
      else admit();
    },
    handler(request, reply) {
      const { caller, headers, query } = request;
      const id = (request.params as Record<string, string>)[idName] ?? '';
      const header = (name: string) => (headers[name.toLowerCase()] as string | undefined) || undefined;
      const { body, event } = readBody(declared, request, header);
      reply.code(status);
      return answerOf(reply, () => declared.handle({ id, query, body, event, header, caller, request, reply }));
    },
  };
}

/**
 * What to hand Fastify for a handler's result. `reply.sent` stays false while a stream is being sent, so a handler that
 * has called `send` and returned nothing would otherwise get a second, empty answer that cuts the first off.
 */
function answerOf(reply: FastifyReply, handle: () => unknown): unknown {
  const { send } = reply;
  let answered = false;
  reply.send = (...payload) => {
    answered = true;
    return send.apply(reply, payload);
  };
  const settle = (result: unknown) => {
    if (result !== undefined) return result;
    return answered || reply.sent ? reply : reply.send();
  };
  const result = handle();
  return result instanceof Promise ? result.then(settle) : settle(result);
}

/** Fastify's validators see only the value, but a body's schema depends on the caller and its format on the headers. */
function readBody(declared: Route, { caller, body: bytes }: FastifyRequest, header: HeaderReader) {
  const schema = (caller.kind === 'operator' && declared.operatorsBody) || declared.body;
  if (!Buffer.isBuffer(bytes) || bytes.length === 0) {
    if (isRequired(schema)) throw new Rejection('the body is empty; send a JSON object');
    return {};
  }
  const { data, event }: Message = declared.takesCloudEvents ? readMessage(bytes, header) : { data: parseJson(bytes) };
  return { body: validate(schema ?? NO_FIELDS, data), event };
}
