import type { FastifyReply, FastifyRequest } from 'fastify';
import { FINAL_STATUSES, isFinal } from '../../../streams/delivery/booking.ts';
import type { ApiContext } from './context.ts';
import { Cursor } from './cursor.ts';
import { drained, KEY_CHECK_MS, STALL_TIMEOUT_MS } from './streaming.ts';

const FINAL_EVENTS = FINAL_STATUSES.map((status) => `delivery.${status}`);
const RETRY_MISSING_MS = 2000;
/** Something is written after each reread, so a client that still reads never seems to have stalled. */
const REREAD_MS = 15_000;

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-store',
  // Without this, nginx holds the events back until its buffer is full.
  'x-accel-buffering': 'no',
};

/** Sends a delivery's events so far, then each as it happens, and ends after its outcome. */
export async function streamEvents(
  gateway: ApiContext,
  deliveryId: string,
  request: FastifyRequest,
  reply: FastifyReply,
) {
  const { deliveries, watchers, access } = gateway;
  const response = reply.raw;
  const cursor = new Cursor(String(request.headers['last-event-id'] ?? ''));
  const release = access.claimStream(request.headers);
  const watch = watchers.watch(['delivery.>'], deliveryId);
  response.on('close', watch.close);
  const isOpen = () => !watch.closed && !response.destroyed && access.stillAdmits(request.headers);

  /** Sends the events that the client lacks. Returns the longest wait before the next read, or undefined at the end. */
  async function sendFresh(wasOver: boolean): Promise<number | undefined> {
    const { items, unavailable } = await deliveries.events(deliveryId);
    await access.whenCurrent();
    if (response.headersSent && !isOpen()) return undefined;
    const complete = unavailable.length === 0;
    const fresh = cursor.advance(items, { partial: !complete });
    // If a finished delivery's service answers without the final event, that event has expired and will never come.
    const over =
      items.some(({ type }) => FINAL_EVENTS.includes(type)) || (wasOver && !unavailable.includes('delivery'));
    if (!response.headersSent) {
      reply.hijack();
      // 204 is how a browser is told to stop reconnecting.
      response.writeHead(over && complete && fresh.length === 0 ? 204 : 200, HEADERS).setTimeout(STALL_TIMEOUT_MS);
    }
    for (const [id, event] of fresh) {
      const taken = response.write(`id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      if (!taken && !(await drained(response, isOpen))) return undefined;
    }
    // These are SSE comments, because clients expect every message to be a CloudEvent.
    if (!complete) response.write(`: unavailable ${[...unavailable].sort().join(' ')}\n\n`);
    else if (!over && fresh.length === 0) response.write(': waiting\n\n');
    if (over || !(await drained(response, isOpen))) return undefined;
    return complete ? REREAD_MS : RETRY_MISSING_MS;
  }

  try {
    const wasOver = isFinal((await deliveries.find(deliveryId, request.caller)).delivery.status);
    for (let pause = await sendFresh(wasOver); pause !== undefined; pause = await sendFresh(wasOver)) {
      const rereadAt = Date.now() + pause;
      for (let changed = false; !changed && Date.now() < rereadAt; ) {
        changed = await watch.changed(KEY_CHECK_MS);
        if (!isOpen()) return;
      }
    }
  } catch (error) {
    if (!response.headersSent) throw error;
    gateway.ingestion.log.error({ err: error, deliveryId }, 'an event stream failed');
    // A clean end would tell the client that it has had everything.
    response.destroy();
  } finally {
    watch.close();
    release();
    if (response.headersSent) response.end();
  }
}
