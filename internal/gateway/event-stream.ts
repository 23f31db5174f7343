import type { FastifyReply, FastifyRequest } from 'fastify';
import { FINAL_STATUSES, isFinal } from '../../streams/delivery/booking.ts';
import { Cursor } from './cursor.ts';
import type { Gateway } from './gateway.ts';

const ENDINGS = FINAL_STATUSES.map((status) => `delivery.${status}`);
const KEY_CHECK = 500;
const RETRY_MISSING = 2000;
const REREAD = 15_000;

/** Sends a delivery's events so far, then each as it happens, and ends after its outcome. */
export async function streamEvents(gateway: Gateway, deliveryId: string, request: FastifyRequest, reply: FastifyReply) {
  const { deliveries, watchers, access } = gateway;
  const lastEventId = String(request.headers['last-event-id'] ?? '');
  const wasOver = isFinal((await deliveries.find(deliveryId, request.caller)).delivery.status);
  const cursor = new Cursor(lastEventId);
  const watch = watchers.watch(['delivery.>'], deliveryId);
  const response = reply.hijack().raw;
  response.on('close', watch.close);
  try {
    while (!watch.closed && !response.destroyed) {
      const { items, unavailable } = await deliveries.events(deliveryId);
      const fresh = cursor.advance(items, { partial: unavailable.length > 0 });
      // The outcome is the delivery service's event. If that answers without it, the event has expired.
      const over = items.some(({ type }) => ENDINGS.includes(type)) || (wasOver && !unavailable.includes('delivery'));
      // 204 is how a browser is told to stop reconnecting.
      const status = over && fresh.length === 0 ? 204 : 200;
      if (!response.headersSent)
        response.writeHead(status, { 'content-type': 'text/event-stream', 'cache-control': 'no-store' });
      for (const [id, event] of fresh)
        response.write(`id: ${id}\nevent: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
      if (over) return;
      if (fresh.length === 0) response.write(': waiting\n\n');
      const rereadAt = Date.now() + (unavailable.length > 0 ? RETRY_MISSING : REREAD);
      for (let news = false; !news && !watch.closed && Date.now() < rereadAt; ) {
        news = await watch.news(KEY_CHECK);
        if (!access.stillAdmits(request.headers)) return;
      }
    }
  } finally {
    watch.close();
    response.end();
  }
}
