// Answers that are written only as fast as the client reads them.
import { once } from 'node:events';
import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { FastifyReply } from 'fastify';
import type { ApiContext } from './context.ts';

export const KEY_CHECK_MS = 500;
/** A client that reads nothing for this long is disconnected. */
export const STALL_TIMEOUT_MS = 60_000;

/** Waits until the client has taken what was written. False, with the connection cut, if the stream must end first. */
export async function drained(response: ServerResponse, isOpen: () => boolean): Promise<boolean> {
  while (response.writableNeedDrain) {
    await once(response, 'drain', { signal: AbortSignal.timeout(KEY_CHECK_MS) }).catch(() => {});
    // A socket with room drains at once, so without this a long history would keep other requests waiting.
    await setImmediate();
    if (!isOpen()) response.destroy();
  }
  return !response.destroyed;
}

/** Sends a body in parts. An error before the first part is thrown, and a later one breaks the connection. */
export async function sendParts(
  { access, log }: ApiContext,
  reply: FastifyReply,
  headers: OutgoingHttpHeaders,
  parts: AsyncIterable<string>,
): Promise<void> {
  const { request, raw: response } = reply;
  const release = access.claimStream(request.headers);
  const isOpen = () => !response.destroyed && access.stillAdmits(request.headers);
  try {
    for await (const part of parts) {
      await access.whenCurrent();
      if (response.headersSent && !isOpen()) return void response.socket?.resetAndDestroy();
      if (!response.headersSent) {
        reply.hijack();
        response.writeHead(200, { 'cache-control': 'no-store', ...headers }).setTimeout(STALL_TIMEOUT_MS);
      }
      if (request.method === 'HEAD') break;
      response.write(part);
      if (!(await drained(response, isOpen))) return;
    }
    response.end();
  } catch (error) {
    if (!response.headersSent) throw error;
    log.warn({ err: error, route: request.routeOptions.url }, 'an answer was broken off');
    // In HTTP/1.0, which some proxies speak, a plain close would mean that the body is complete.
    response.socket?.resetAndDestroy();
  } finally {
    release();
  }
}
