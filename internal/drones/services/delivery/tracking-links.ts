// A tracking token is the delivery's id, encrypted with a key that this service keeps. So a token needs no storage,
// exists for every delivery however old, and cannot be worked out from an id that is seen in a log.
import { createCipheriv, createDecipheriv, createHash } from 'node:crypto';
import type { Delivery } from '../../../../streams/delivery/booking.ts';
import { type Context, onStart, query, type Reader, type Service, z } from '../../../runtime/index.ts';

export const TRACKING_PATH = '/track';

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const TOKEN = /^[\w-]{21}[AQgw]$/;
/** A UUID is exactly one block, so the cipher needs no chaining and no padding. */
const CIPHER = 'aes-256-ecb';

export class TrackingLinks {
  readonly key: string;
  readonly #address: string;
  readonly #cipher;
  readonly #decipher;

  /** `address` is the gateway's public URL, with no slash at its end. */
  constructor(key: string, address: string) {
    const secret = createHash('sha256').update(key).digest();
    this.key = key;
    this.#address = address;
    this.#cipher = createCipheriv(CIPHER, secret, null).setAutoPadding(false);
    this.#decipher = createDecipheriv(CIPHER, secret, null).setAutoPadding(false);
  }

  /** Undefined for an id that the gateway cannot have issued. */
  urlOf(deliveryId: string): string | undefined {
    if (!UUID.test(deliveryId)) return undefined;
    const token = this.#cipher.update(Buffer.from(deliveryId.replaceAll('-', ''), 'hex'));
    return `${this.#address}${TRACKING_PATH}/${token.toString('base64url')}`;
  }

  /** A guessed token gives a random id, which no delivery has. Nearly always it is not even a version 7 UUID. */
  deliveryIdIn(token: string): string | undefined {
    if (!TOKEN.test(token)) return undefined;
    const hex = this.#decipher.update(Buffer.from(token, 'base64url')).toString('hex');
    const parts = /^(.{8})(.{4})(7.{3})([89ab].{3})(.{12})$/.exec(hex);
    return parts?.slice(1).join('-');
  }
}

const keyIn = (db: Reader) => db.get<{ key: string }>('SELECT key FROM tracking_key')?.key;

/** The store's key. The first start makes it, from the random bits of three ids. */
function ensureKey({ db, newId }: Context<never, never>): string {
  const stored = keyIn(db);
  if (stored) return stored;
  const key = newId() + newId() + newId();
  db.run('INSERT INTO tracking_key VALUES (?)', key);
  return key;
}

export const trackingKey = query('trackingKey', z.object({}), (_, db) => keyIn(db));

type Handler = Service['handlers'][number];

const isDelivery = (data: unknown): data is Delivery => typeof data === 'object' && data !== null && 'status' in data;

/** Adds `trackingUrl` to each delivery that these handlers emit. Without an `address`, there are no links. */
export function withTrackingLinks(address: string | undefined, handlers: Handler[]): Handler[] {
  let links: TrackingLinks | undefined;
  const linking = (context: Context): Context => ({
    ...context,
    emit(event, data, options) {
      const trackingUrl = isDelivery(data) && links?.urlOf(data.deliveryId);
      context.emit(event, trackingUrl ? Object.assign({}, data, { trackingUrl }) : data, options);
    },
  });
  const linked = (handler: Handler): Handler =>
    handler.kind === 'query' || handler.kind === 'async' || !handler.emits?.length
      ? handler
      : { ...handler, handle: (data: never, context: Context) => handler.handle(data, linking(context)) };
  const start = onStart({}, (context) => {
    const key = ensureKey(context);
    links = address === undefined ? undefined : new TrackingLinks(key, address);
  });
  return [start, ...handlers.map(linked), trackingKey];
}
