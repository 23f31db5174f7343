import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { DRONES } from '../../bench/load/city.ts';
import { bodyOf } from '../../bench/load/requests.ts';

const CLIENTS = 64;
const CANCEL_EVERY = 20;
const GIVE_UP_AFTER = 120_000;
const AVOID_FOR = 2000;
const TOMORROW = new Date(Date.now() + 86_400_000).toISOString();

/** Lets a share of the load get under way, so that a fault meets work in flight. */
export const HEAD_START = 60;

/** A fleet of this size can serve that many bookings. */
export const dronesFor = (bookings: number) => Math.min(DRONES, 480 * Math.ceil(bookings / 5000));

/**
 * Clients that book, cancel a few of their bookings, and repeat each request until it has its answer. With several
 * gateways, each repeat goes to the next.
 */
export class Load {
  readonly accepted: string[] = [];
  readonly cancelled: string[] = [];
  /** Requests that got no answer, or a 503, and were sent again. */
  retries = 0;
  readonly #pools: Pool[];
  readonly #headers: Record<string, string>;
  readonly #timeout: number;
  #next = 0;
  #requests = 0;
  #lastFailure: { pool: Pool; at: number } | undefined;

  /** A request is repeated if it has no answer after `timeout`. */
  constructor(urls: string | string[], { headers = {}, timeout = 10_000 } = {}) {
    this.#pools = [urls].flat().map((url) => new Pool(url));
    this.#headers = headers;
    this.#timeout = timeout;
  }

  get summary(): string {
    return `${this.accepted.length} bookings and ${this.cancelled.length} cancels accepted, in ${this.retries} retries`;
  }

  /** Resolves once that many bookings, counted from the very first, have been accepted. */
  async bookUpTo(total: number): Promise<void> {
    const client = async () => {
      while (this.#next < total) await this.#bookAndSometimesCancel(this.#next++);
    };
    await Promise.all(Array.from({ length: CLIENTS }, client));
  }

  /** Makes one more booking, and gives its id once a gateway shows that it has been decided. */
  async bookAndFollow(): Promise<string> {
    const id = await this.#book(this.#next++);
    const path = `/api/deliveries/${id}`;
    await this.#insist({ method: 'GET', path }, (text) => !['pending', 'unknown'].includes(JSON.parse(text).status));
    return id;
  }

  async close(): Promise<void> {
    await Promise.all(this.#pools.map((pool) => pool.destroy()));
  }

  async #book(n: number): Promise<string> {
    // Nothing is due today, as no drones are there to fly it.
    const body = JSON.stringify({ pickupTime: TOMORROW, ...JSON.parse(bodyOf(n)) });
    const headers = { 'content-type': 'application/json', 'idempotency-key': `booking-${n}` };
    const { deliveryId } = await this.#insist({ method: 'POST', path: '/api/deliveryrequests', headers, body });
    this.accepted.push(deliveryId);
    return deliveryId;
  }

  async #bookAndSometimesCancel(n: number): Promise<void> {
    const deliveryId = await this.#book(n);
    if (n % CANCEL_EVERY !== 0) return;
    // Half of the cancels race their own booking, and half undo one that is long scheduled.
    const target = n % (2 * CANCEL_EVERY) === 0 ? deliveryId : this.accepted[Math.floor(n / 2)];
    if (!target || this.cancelled.includes(target)) return;
    this.cancelled.push(target);
    await this.#insist({ method: 'DELETE', path: `/api/deliveryrequests/${target}` });
  }

  /** Requests take the gateways in turn, and pass over one that has just failed. */
  #firstTurn(): number {
    const turn = this.#requests++;
    const { pool, at = 0 } = this.#lastFailure ?? {};
    return pool === this.#pools[turn % this.#pools.length] && Date.now() - at < AVOID_FOR ? turn + 1 : turn;
  }

  async #insist(request, isFinal = (_text: string) => true) {
    const headers = { ...this.#headers, ...request.headers };
    const success = request.method === 'GET' ? 200 : 202;
    let answer: Awaited<ReturnType<typeof send>>;
    for (let started = Date.now(), turn = this.#firstTurn(); Date.now() - started < GIVE_UP_AFTER; ) {
      const pool = this.#pools[turn % this.#pools.length];
      // Clients that never grew more patient could keep a slow machine from answering any of them.
      answer = await send(pool, { ...request, headers }, Math.max(this.#timeout, (Date.now() - started) / 5));
      if (answer?.statusCode === success) {
        if (isFinal(answer.text)) return JSON.parse(answer.text);
        await sleep(50);
        continue;
      }
      if (answer && answer.statusCode !== 503) throw new Error(`${request.method} ${request.path}: ${answer.text}`);
      if (pool.destroyed) break;
      this.retries++;
      this.#lastFailure = { pool, at: Date.now() };
      turn++;
      await sleep(200);
    }
    throw new Error(`${request.method} ${request.path} never succeeded: ${answer?.text ?? 'no answer'}`);
  }
}

/** The client's own time limits are coarse, and its signal does not end the wait for a connection. */
function send(pool: Pool, request, timeout: number) {
  const abort = new AbortController();
  return new Promise<{ statusCode: number; text: string } | undefined>((resolve) => {
    const timer = setTimeout(() => {
      abort.abort();
      resolve(undefined);
    }, timeout);
    pool
      .request({ ...request, signal: abort.signal })
      .then(async ({ statusCode, body }) => resolve({ statusCode, text: await body.text() }))
      .catch(() => resolve(undefined))
      .finally(() => clearTimeout(timer));
  });
}
