// Reads an application's `routes`, and names each mistake in them. It imports no library, as every command loads it.
import { assertFields, isPattern, isSchema, mistake } from '../../../streams/declaring.ts';
import { type EventType, isEventType } from '../../../streams/event.ts';
import { AUDIENCES, type Audience } from '../api/caller.ts';
import type { Command, Query } from '../api/handlers.ts';
import type { Service } from '../api/service.ts';
import { type Fields, fieldsOf } from './fields.ts';

const METHODS = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;
export type Method = (typeof METHODS)[number];

type Target = Command | Query | EventType;

interface RouteOptions {
  readonly target: Target;
  /** `owner` if absent, which admits every owner's key and an operator's. */
  readonly audience?: Audience;
  /** Describes the route in the OpenAPI document. */
  readonly summary?: string;
}

/** Each key is a method and a path, like `GET /orders/{orderId}`. */
export type RouteTable = Readonly<Record<string, Target | RouteOptions>>;

export interface DeclaredRoute {
  /** Its key in the table. */
  readonly name: string;
  readonly method: Method;
  readonly path: string;
  readonly parameters: readonly string[];
  readonly target: Target;
  readonly fields: Fields;
  readonly audience: Audience;
  readonly summary: string | undefined;
}

const PATH = /^(\/|(\/([\w.~@-]+|\{\w+\}))+)$/;

const isCall = (value: unknown): value is Command | Query =>
  ['command', 'query'].includes(Object(value).kind) && isSchema(Object(value).input);

const isTarget = (value: unknown): value is Target => isCall(value) || isEventType(value);

export const isEventRoute = (route: DeclaredRoute): route is DeclaredRoute & { target: EventType } =>
  isEventType(route.target);

export const schemaOf = (target: Target) => (isEventType(target) ? target.data : target.input);

export function readRoutes(table: RouteTable = {}): DeclaredRoute[] {
  if (typeof table !== 'object' || table === null || Array.isArray(table)) {
    mistake("routes must be an object, like { 'POST /orders': placeOrder }");
  }
  const routes = Object.entries(table).map(([name, entry]) => readRoute(name, entry));
  const shapeOf = ({ method, path }: DeclaredRoute) => `${method} ${path.replace(/\{\w+\}/g, '{}')}`;
  const byShape = new Map<string, string>();
  for (const route of routes) {
    const other = byShape.get(shapeOf(route));
    if (other) mistake(`the routes ${other} and ${route.name} take the same requests`);
    byShape.set(shapeOf(route), route.name);
  }
  return routes;
}

function readRoute(name: string, entry: Target | RouteOptions): DeclaredRoute {
  const refuse: (problem: string) => never = (problem) => mistake(`the route ${name} ${problem}`);
  const [, word = '', written = ''] = /^\s*(\S+)\s+(\S+)\s*$/.exec(name) ?? [];
  const method = METHODS.find((known) => known === word.toUpperCase());
  const path = written.replace(/(?<=.)\/$/, '');
  if (!method) refuse(`must be a method and a path, like "POST /orders". The methods are ${METHODS.join(', ')}`);
  if (!PATH.test(path)) refuse('needs a path like /orders/{orderId}, with each parameter in braces');

  const options = isTarget(entry) ? { target: entry } : entry;
  if (!isTarget(options?.target)) refuse('must name a command, a query or an external event, alone or as { target }');
  assertFields(`the route ${name}`, options, ['target', 'audience', 'summary']);
  const { target, audience = 'owner', summary } = options as RouteOptions;
  if (!AUDIENCES.includes(audience)) refuse(`has an unknown audience. It may be: ${AUDIENCES.join(', ')}`);
  if (summary !== undefined && typeof summary !== 'string') refuse('needs text as its summary');

  const label = isEventType(target) ? target.type : target.name;
  const subject = isEventType(target) ? target.type : target.kind === 'command' && target.subject;
  if (isEventType(target) && !target.external) refuse(`names ${label}, which is not marked as "external"`);
  if (subject && isPattern(subject)) refuse(`names ${subject}, which is a pattern and not one subject`);
  if (method === 'GET' && (isEventType(target) || target.kind === 'command')) {
    refuse(`names ${label}, which changes state. Use POST, PUT, PATCH or DELETE`);
  }

  const fields = fieldsOf(schemaOf(target));
  const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, parameter]) => parameter as string);
  for (const [i, parameter] of parameters.entries()) {
    if (parameters.indexOf(parameter) < i) refuse(`has {${parameter}} twice`);
    if (fields.named.has(parameter) || fields.others) continue;
    refuse(
      `has {${parameter}}, which is not a field of ${label}. It has: ${[...fields.named.keys()].join(', ') || 'none'}`,
    );
  }
  return { name, method, path, parameters, target, fields, audience, summary };
}

/** The one of these services that has the route's command or query, if any has. */
export function serviceOf({ name, target }: DeclaredRoute, services: readonly Service[]): Service | undefined {
  const found = services.filter(({ handlers }) => handlers.some((handler) => handler === target));
  if (found.length < 2) return found[0];
  const names = found.map((service) => service.name).join(' and ');
  return mistake(`the route ${name} names a handler of both ${names}. Give each service one of its own`);
}

export const withoutService = ({ name }: DeclaredRoute): string =>
  `the route ${name} names a command or a query that is not among the handlers of any of the services`;

/** The values of a route's parameters in a path, if the path fits the route. */
export function parametersIn(path: string, route: { path: string }): Record<string, string> | undefined {
  const [given, wanted] = [path.replace(/(?<=.)\/$/, '').split('/'), route.path.split('/')];
  const fits = (part: string, i: number) => (part.startsWith('{') ? given[i] !== '' : part === given[i]);
  if (given.length !== wanted.length || !wanted.every(fits)) return undefined;
  return Object.fromEntries(
    wanted.flatMap((part, i) =>
      part.startsWith('{') ? [[part.slice(1, -1), decodeURIComponent(given[i] ?? '')]] : [],
    ),
  );
}
