import type { FastifyReply, FastifyRequest } from 'fastify';
import { HttpProblem } from './problem.ts';
import { turns } from './turns.ts';

export const LARGE_BODY_BYTES = 512 * 1024;
/** A photo from a phone can take this long to arrive. */
export const REQUEST_TIMEOUT_MS = 120_000;
/** An upload's pace is measured over this many seconds. */
const PACE_SECONDS = 5;

export const bodyTooLarge = (limit: number): string => `the body is larger than the limit of ${limit} bytes`;

const inTurn = turns('large requests', { all: 8, each: 3, queued: 500 });

/**
 * Calls `proceed` when the body may be read. A body is held in memory until its answer, so only a few large ones are
 * read at once. The others wait in their sockets, and while any do, an upload that has stalled loses its turn.
 */
export function admitBody(request: FastifyRequest, reply: FastifyReply, proceed: (error?: Error) => void): void {
  const { headers, caller, routeOptions, socket } = request;
  const length = Number(headers['content-length'] ?? (headers['transfer-encoding'] ? Number.NaN : 0));
  // Fastify's own refusal closes the connection, so a client that is still sending might never read it.
  if (length > routeOptions.bodyLimit) throw new HttpProblem(413, bodyTooLarge(routeOptions.bodyLimit));
  const untilAnswered = (othersWait: () => boolean) =>
    new Promise<void>((resolve) => {
      if (socket.destroyed) return resolve();
      const stopWatching = whileStalled(request, length || LARGE_BODY_BYTES, () => {
        if (!othersWait() || reply.sent) return;
        const message = 'the body arrived too slowly while other uploads were waiting; send it again';
        reply.send(new HttpProblem(408, message, { connection: 'close' }));
      });
      const end = () => {
        stopWatching();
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

/**
 * Calls `act` each second in which the body is incomplete, and its recent pace would not bring `length` bytes within the
 * request's timeout. A timeout on silence alone would miss a trickle. Returns a function that stops it.
 */
function whileStalled({ raw, socket }: FastifyRequest, length: number, act: () => void): () => void {
  const least = (length * PACE_SECONDS * 1000) / REQUEST_TIMEOUT_MS;
  const readings = [socket.bytesRead];
  const timer = setInterval(() => {
    const earlier = readings.push(socket.bytesRead) > PACE_SECONDS ? readings.shift() : undefined;
    if (!raw.complete && earlier !== undefined && socket.bytesRead - earlier < least) act();
  }, 1000);
  return () => clearInterval(timer);
}
