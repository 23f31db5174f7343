// Booking through each door, timed from the request to its outcome.
import assert from 'node:assert/strict';
import { connect } from '@nats-io/transport-node';
import { httpPost, openConnection } from '../load/connection.ts';
import { fieldIn } from '../load/requests.ts';
import { Arrivals, pace, type Scenario, type Size, smallAndLarge, times } from './pace.ts';
import { BOOK, type Rig } from './rig.ts';

type Request = ReturnType<Rig['nextRequest']>;
/** Gives the delivery's id, if this door answers. */
type Door = (body: string, client: number) => Promise<string | undefined> | undefined;

interface Variation {
  change?(request: Request): object;
  /** The failure code that is a right answer too. */
  refusal?: string;
  /** Waits for what is to follow from a delivery's being scheduled. */
  sequel?(deliveryId: string): Promise<unknown>;
}

export const daysAhead = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString();

async function bookThrough(rig: Rig, { count, width }: Size, door: Door, { change, refusal, sequel }: Variation = {}) {
  const bookings = times(count).map(() => {
    const request = rig.nextRequest();
    const body = JSON.stringify({ ...request, ...change?.(request) });
    return { tag: request.packageInfo.tag as string, body, answered: undefined as string | undefined };
  });
  const [decided, ids] = [new Arrivals(), new Map<string | undefined, string | undefined>()];
  rig.onOutcome = (outcome, event) => {
    const tag = fieldIn(event, 'tag');
    if (outcome === 'failed') {
      if (fieldIn(event, 'code') !== refusal) rig.sandbox.fail(new Error(`a booking failed: ${event}`));
      if (!ids.has(tag)) rig.refused++;
    }
    ids.set(tag, fieldIn(event, 'subject'));
    decided.note(tag);
  };
  const result = await pace(
    rig,
    bookings,
    width,
    async (booking, client) => {
      booking.answered = await door(booking.body, client);
    },
    async ({ tag, answered }) => {
      await decided.of(tag);
      if (answered) assert.equal(ids.get(tag), answered);
      await sequel?.(ids.get(tag) ?? '');
    },
  );
  rig.onOutcome = undefined;
  return { ...result, ids: bookings.map(({ tag }) => ids.get(tag) ?? '') };
}

export async function bookByHttp(rig: Rig, size: Size, variation?: Variation) {
  const pool = await Promise.all(times(size.width).map(() => openConnection(rig.port, rig.sandbox.fail)));
  const door: Door = (body, client) =>
    new Promise((resolve) => pool[client]?.post(httpPost(BOOK, body), (text) => resolve(fieldIn(text, 'deliveryId'))));
  try {
    return await bookThrough(rig, size, door, variation);
  } finally {
    for (const connection of pool) connection.close();
  }
}

/** Scheduled deliveries that no drone will start on during the run. */
export async function bookAhead(rig: Rig, count: number): Promise<string[]> {
  const change = () => ({ pickupTime: daysAhead(5 + 80 * Math.random()), deadline: null });
  return (await bookByHttp(rig, { count, width: 64 }, { change })).ids;
}

export const plainBooking = (rig: Rig) => smallAndLarge(rig, 'Book by HTTP', (size) => bookByHttp(rig, size));

export const natsPub: Scenario = async (rig) => {
  const door: Door = (body) => void rig.publish('delivery.submit', body);
  return [await smallAndLarge(rig, 'Book by `nats pub`', (size) => bookThrough(rig, size, door))];
};

export const natsReq: Scenario = async (rig) => {
  const nats = await connect({ servers: `127.0.0.1:${rig.natsPort}`, noAsyncTraces: true });
  const door: Door = async (body) => {
    const answer = (await nats.request('rpc.delivery.submit', body, { timeout: 30_000 })).string();
    return fieldIn(answer, 'deliveryId') ?? assert.fail(answer);
  };
  return [
    await smallAndLarge(rig, 'Book by `nats req`', (size) => bookThrough(rig, size, door)).finally(() => nats.close()),
  ];
};
