import type { IncomingHttpHeaders } from 'node:http';
import type { Key, Keys } from '../keys/keys.ts';
import { Rejection } from '../runtime/errors.ts';
import { HttpProblem } from './problem.ts';

export type Audience = 'anyone' | 'owner' | 'operator';

export interface Caller {
  /** Absent for an operator, who sees every owner's things. */
  readonly ownerId?: string;
}

const OPERATOR: Caller = {};
/** Keys take effect, and end, within a second. */
const KEYS_LIFE = 250;

export const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);

/** Decides who is calling, and whether they may. */
export class Access {
  readonly #keys: Keys;
  readonly #rateLimit: number;
  readonly #found = new Map<string, Key>();
  readonly #allowances = new Map<string, { left: number; at: number }>();
  #keysRequired = false;
  #readAt = 0;

  /** `rateLimit` is in requests a second, for each key. */
  constructor(keys: Keys, rateLimit: number) {
    this.#keys = keys;
    this.#rateLimit = rateLimit;
  }

  get keysRequired(): boolean {
    const now = Date.now();
    if (Math.abs(now - this.#readAt) > KEYS_LIFE) {
      this.#keysRequired ||= this.#keys.everMade;
      this.#found.clear();
      this.#readAt = now;
    }
    return this.#keysRequired;
  }

  admit(headers: IncomingHttpHeaders, audience: Audience): Caller {
    if (!this.keysRequired) {
      refuseForeignPages(headers, audience);
      return OPERATOR;
    }
    if (audience === 'anyone') return OPERATOR;
    const key = this.#keyIn(headers);
    if (!key) {
      const detail = 'send a valid API key as "Authorization: Bearer KEY"; "quadrille keys add" makes one';
      throw new HttpProblem(401, detail, { 'www-authenticate': 'Bearer' });
    }
    this.#spend(key);
    if (key.ownerId === null) return OPERATOR;
    if (audience === 'operator') throw new HttpProblem(403, "this needs an operator's key");
    return { ownerId: key.ownerId };
  }

  /** For an answer that stays open: its key may have been revoked since. */
  stillAdmits(headers: IncomingHttpHeaders): boolean {
    return !this.keysRequired || this.#keyIn(headers) !== undefined;
  }

  #keyIn({ authorization = '' }: IncomingHttpHeaders): Key | undefined {
    const key = this.#found.get(authorization) ?? this.#keys.find(/^bearer +(\S+)$/i.exec(authorization)?.[1] ?? '');
    if (key) this.#found.set(authorization, key);
    return key;
  }

  /** A token bucket that holds one second's worth. */
  #spend({ id }: Key): void {
    const now = performance.now();
    const allowance = this.#allowances.get(id) ?? { left: this.#rateLimit, at: now };
    const left = Math.min(this.#rateLimit, allowance.left + ((now - allowance.at) / 1000) * this.#rateLimit);
    if (left < 1) {
      throw new HttpProblem(429, `this key may make ${this.#rateLimit} requests a second`, { 'retry-after': '1' });
    }
    this.#allowances.set(id, { left: left - 1, at: now });
  }
}

/** Without keys, being on this machine is the only credential, and a browser would lend it to any site. */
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

export const isAnothers = (caller: Caller, ownerId: string | undefined): boolean =>
  caller.ownerId !== undefined && ownerId !== undefined && ownerId !== caller.ownerId;

/** In whose name something is made: an owner can use only their own, and an operator must give one. */
export function requiredOwner(caller: Caller, named: string | undefined): string {
  if (isAnothers(caller, named)) throw new HttpProblem(403, 'ownerId: this key belongs to another owner');
  const ownerId = caller.ownerId ?? named;
  if (ownerId === undefined) throw new Rejection('ownerId: is required', { field: 'ownerId' });
  return ownerId;
}
