import { parse } from 'node:querystring';
import type { BoundRoute } from '../platform/http/routes/application.ts';
import { ANONYMOUS } from '../runtime/api/caller.ts';
import { isRejection, messageOf, statusCodeOf } from '../runtime/api/errors.ts';
import { validate } from '../runtime/api/json.ts';
import { subjectOfCall } from '../runtime/api/service.ts';
import type { CallOptions } from '../runtime/processing/calls.ts';
import { bodyFor, callOf, successOf } from '../runtime/routing/answer.ts';
import { inputOf } from '../runtime/routing/input.ts';
import { parametersIn } from '../runtime/routing/table.ts';

export interface RouteRequest extends CallOptions {
  body?: unknown;
}

export interface RouteAnswer {
  status: number;
  /** The result, or the `detail`, `code` and `field` of a problem. */
  body: unknown;
}

type Send = (subject: string, input: unknown, options: CallOptions) => Promise<unknown>;

/** Answers a request such as `GET /orders/7?full=true` with the gateway's own mapping, but without HTTP. */
export async function answerRequest(
  routes: readonly BoundRoute[],
  send: Send,
  line: string,
  { body, caller = ANONYMOUS, ...options }: RouteRequest,
): Promise<RouteAnswer> {
  const [, method, path = '', search = ''] = /^(\S+) +([^?]*)\??(.*)$/.exec(line) ?? [];
  // Of two routes that fit, the gateway takes the one whose first parameter comes later.
  const rank = (route: { path: string }) => route.path.replace(/\{\w+\}/g, '\uffff');
  const [route] = routes
    .filter((one) => one.method === method && parametersIn(path, one))
    .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));
  if (!route) return { status: 404, body: { detail: 'there is no such route' } };
  const { audience, service } = route;
  if (audience !== 'anyone' && caller.kind === 'anonymous') return { status: 401, body: { detail: 'give a caller' } };
  if (audience === 'operator' && caller.kind === 'owner')
    return { status: 403, body: { detail: 'only for operators' } };
  const call = callOf(route);
  try {
    const json = body === undefined ? undefined : JSON.parse(JSON.stringify(body));
    const input = inputOf(route, { body: json, query: parse(search), params: parametersIn(path, route) ?? {} });
    validate(call.input, input);
    const result = await send(subjectOfCall(service, call), input, {
      ...options,
      caller: audience === 'anyone' ? ANONYMOUS : caller,
    });
    return { status: successOf(route), body: bodyFor(call, result) };
  } catch (error) {
    if (statusCodeOf(error) === 500) throw error;
    const named = isRejection(error) && { code: error.code, field: error.field };
    return { status: statusCodeOf(error), body: { detail: messageOf(error), ...named } };
  }
}
