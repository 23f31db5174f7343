import type { FastifyRequest } from 'fastify';
import Negotiator from 'negotiator';

/** The media type that the request's `Accept` prefers. Where it has no preference, that is the first. */
export function preferred<Type extends string>({ headers }: FastifyRequest, types: readonly [Type, ...Type[]]): Type {
  // A range with parameters, such as `text/csv; charset=utf-8`, would match only a type that has the same.
  const accept = headers.accept?.replace(/;\s*(?!q=)[\w-]+=[^;,]*/gi, '');
  const chosen = new Negotiator({ headers: { accept } }).mediaType([...types]);
  return types.find((type) => type === chosen) ?? types[0];
}
