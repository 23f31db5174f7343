import type { FastifyReply, FastifyRequest } from 'fastify';
import { HttpProblem } from './problem.ts';
import { turns } from './turns.ts';

export const LARGE_BODY_BYTES = 512 * 1024;
export const bodyTooLarge = (limit: number): string => `the body is larger than the limit of ${limit} bytes`;

const inTurn = turns('large requests', { all: 8, each: 3, queued: 500 });

/**
 * Calls `proceed` when the body may be read. A body is held in memory until its answer, so only a few large ones are
 * read at once. The others wait in their sockets.
 */
export function admitBody(request: FastifyRequest, reply: FastifyReply, proceed: (error?: Error) => void): void {
  const { headers, caller, routeOptions, socket } = request;
  const length = Number(headers['content-length'] ?? (headers['transfer-encoding'] ? Number.NaN : 0));
  // Fastify's own refusal closes the connection, so a client that is still sending might never read it.
  if (length > routeOptions.bodyLimit) throw new HttpProblem(413, bodyTooLarge(routeOptions.bodyLimit));
  const untilAnswered = () =>
    new Promise<void>((resolve) => {
      if (socket.destroyed) return resolve();
      const end = () => {
        socket.off('close', end);
        resolve();
      };
      socket.once('close', end);
      reply.raw.once('close', end);
      proceed();
    });
  if (length <= LARGE_BODY_BYTES) proceed();
  else inTurn(caller, untilAnswered).catch(proceed);
}
