import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { z } from 'zod';
import { Rejection } from '../runtime/errors.ts';
import { parseJson, validate } from '../runtime/json.ts';
import type { Access, Audience, Caller } from './access.ts';

export const MAX_BODY_BYTES = 64 * 1024;
export const bodyTooLarge = (limit: number): string => `the body is larger than the limit of ${limit} bytes`;

/** For a call that changes something. It may take effect after the gateway has given up, so it gets longer than a read. */
export const CHANGE_TIMEOUT = 15_000;

export interface Exchange<Query, Body> {
  /** The path's `{id}`. */
  id: string;
  query: Query;
  body: Body;
  caller: Caller;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** One declaration gives the route, its guard, its validation and its part of the OpenAPI document. */
export interface Route<Query = unknown, Body = unknown> {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  path: string;
  summary: string;
  audience: Audience;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** For a body that must say more when no owner's key says it. */
  operatorsBody?: z.ZodType<Body>;
  bodyLimit?: number;
  /** Request headers, with what each does. */
  headers?: Record<string, string>;
  /** 200 if absent. */
  status?: number;
  /** A schema for JSON, or a media type. */
  answer?: z.ZodType | string;
  /** Kept out of the OpenAPI document. */
  hidden?: boolean;
  handle(exchange: Exchange<Query, Body>): unknown;
}

export const route = <Query, Body>(declared: Route<Query, Body>): Route => declared;

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
}

export function mount(app: FastifyInstance, access: Access, declared: Route): void {
  const { method, path, audience, status = 200, bodyLimit = MAX_BODY_BYTES } = declared;
  app.route({
    method,
    url: path.replace('{id}', ':id'),
    bodyLimit,
    // Before the body is read, so that a stranger costs nothing.
    onRequest(request, _reply, done) {
      request.caller = access.admit(request.headers, audience);
      done();
    },
    handler(request, reply) {
      const { id = '' } = request.params as { id?: string };
      const query = declared.query && validate(declared.query, { ...(request.query as object) });
      const schema = (request.caller.ownerId === undefined && declared.operatorsBody) || declared.body;
      const body = schema && bodyOf(schema, request.body as Buffer | undefined);
      reply.code(status);
      return declared.handle({ id, query, body, caller: request.caller, request, reply });
    },
  });
}

function bodyOf(schema: z.ZodType, bytes: Buffer | undefined): unknown {
  if (bytes?.length) return validate(schema, parseJson(bytes));
  if (schema.safeParse(undefined).success) return undefined;
  throw new Rejection('the body is empty; send a JSON object');
}
