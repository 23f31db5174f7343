import type { IncomingHttpHeaders } from 'node:http';
import { ANONYMOUS, type Audience, type Caller, OPERATOR } from '../../runtime/api/caller.ts';
import { isUnavailable } from '../../runtime/api/errors.ts';
import type { KeyCache } from '../keys/key-cache.ts';
import type { KeySync } from '../keys/key-sync.ts';
import type { Key } from '../keys/keys.ts';
import { HttpProblem } from './problem.ts';

/** Open event streams for each key, and for all callers together while there are no keys. */
export const MAX_STREAMS = 1000;

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);

/** Authenticates and authorises requests, and enforces each key's limits. */
export class Access {
  readonly #keys: KeyCache;
  readonly #rateLimit: number;
  readonly #sync: KeySync | undefined;
  readonly #isExposed: boolean;
  readonly #buckets = new Map<string, { left: number; at: number }>();
  readonly #streams = new Map<string | undefined, number>();

  /**
   * `rateLimit` is in requests a second, for each key. With `sync`, other gateways may know more of the keys. One that
   * `isExposed` beyond loopback requires a key even before there is any.
   */
  constructor(keys: KeyCache, rateLimit: number, sync?: KeySync, isExposed = false) {
    this.#isExposed = isExposed;
    this.#sync = sync;
    this.#keys = keys;
    this.#rateLimit = rateLimit;
  }

  get keysRequired(): boolean {
    return this.#keys.required || this.#isExposed || this.#sync?.hasLearned === false;
  }

  /** Why it can admit nobody, if that is so. */
  get trouble(): string | undefined {
    return this.#sync?.trouble;
  }

  /**
   * Undefined if the keys are current, as they always are without failover. Otherwise the caller must wait before it
   * checks a key, and gets `Unavailable` if they cannot be confirmed.
   */
  whenCurrent(): Promise<void> | undefined {
    return this.#sync?.whenCurrent();
  }

  admit(headers: IncomingHttpHeaders, audience: Audience): Caller {
    const { keysRequired } = this;
    if (!keysRequired) refuseForeignPages(headers, audience);
    if (audience === 'anyone') return ANONYMOUS;
    if (!keysRequired) return OPERATOR;
    const key = this.#keyIn(headers);
    if (!key) {
      const detail = 'send a valid API key as "Authorization: Bearer KEY"; "quadrille keys add" makes one';
      throw new HttpProblem(401, detail, { 'www-authenticate': 'Bearer' });
    }
    this.#takeToken(key);
    if (key.ownerId === null) return OPERATOR;
    if (audience !== 'owner') throw new HttpProblem(403, "this needs an operator's key");
    return { kind: 'owner', ownerId: key.ownerId };
  }

  /** Checks the key of a long-lived response again, as it may have been revoked. */
  stillAdmits(headers: IncomingHttpHeaders): boolean {
    try {
      return !this.keysRequired || this.#keyIn(headers) !== undefined;
    } catch (error) {
      if (isUnavailable(error)) return false;
      throw error;
    }
  }

  /** Counts an event stream against its key's limit. Returns a function that releases it. */
  claimStream(headers: IncomingHttpHeaders): () => void {
    const keyId = this.#keyIn(headers)?.id;
    const open = () => this.#streams.get(keyId) ?? 0;
    if (open() >= MAX_STREAMS) {
      const who = keyId ? 'this key' : 'a gateway without keys';
      throw new HttpProblem(429, `${who} may have ${MAX_STREAMS} event streams open at once`, { 'retry-after': '5' });
    }
    this.#streams.set(keyId, open() + 1);
    return () => this.#streams.set(keyId, open() - 1);
  }

  #keyIn({ authorization = '' }: IncomingHttpHeaders): Key | undefined {
    return this.#keys.find(/^bearer +(\S+)$/i.exec(authorization)?.[1] ?? '');
  }

  /** Limits a key's rate with a token bucket whose capacity is one second of requests. */
  #takeToken({ id }: Key): void {
    const now = performance.now();
    const bucket = this.#buckets.get(id) ?? { left: this.#rateLimit, at: now };
    const left = Math.min(this.#rateLimit, bucket.left + ((now - bucket.at) / 1000) * this.#rateLimit);
    if (left < 1) {
      throw new HttpProblem(429, `this key may make ${this.#rateLimit} requests a second`, { 'retry-after': '1' });
    }
    this.#buckets.set(id, { left: left - 1, at: now });
  }
}

/** Without keys any local client is trusted, so this keeps other sites from calling through a local browser. */
function refuseForeignPages(
  { host = '', origin, 'sec-fetch-site': site }: IncomingHttpHeaders,
  audience: Audience,
): void {
  if (!isLoopback(host.replace(/:\d+$/, ''))) {
    throw new HttpProblem(
      403,
      'without API keys the gateway answers only to localhost; "quadrille keys add" makes one',
    );
  }
  const foreign = origin === undefined ? site === 'cross-site' || site === 'same-site' : origin !== `http://${host}`;
  if (foreign && audience !== 'anyone') {
    throw new HttpProblem(403, 'without API keys the gateway refuses requests from other web pages');
  }
}
