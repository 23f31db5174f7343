import { lookup as lookUp } from 'node:dns';
import type { LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { Rejection } from '../../runtime/index.ts';

const refusal = (what: string) =>
  new Rejection(`url: ${what} is a private or local address, which only the operator can allow, with --webhook-allow`, {
    field: 'url',
  });

/** Keeps owners from aiming the notifier at the operator's own network. */
export class Targets {
  readonly #names: string[];
  readonly #ranges: [ipaddr.IPv4 | ipaddr.IPv6, number][];

  /** Host names, addresses and CIDR ranges that are allowed although they are private. */
  constructor(allowed: readonly string[]) {
    const asRange = (entry: string) => (ipaddr.isValid(entry) ? `${entry}/${entry.includes(':') ? 128 : 32}` : entry);
    this.#names = allowed.map((name) => name.toLowerCase());
    this.#ranges = allowed
      .map(asRange)
      .filter(ipaddr.isValidCIDR)
      .map((range) => ipaddr.parseCIDR(range));
  }

  /** A literal address is never looked up, so it must be checked here. */
  check(url: URL): void {
    const host = url.hostname.replace(/^\[|\]$|\.$/g, '');
    if (this.#names.includes(host)) return;
    const address = /(^|\.)localhost$/.test(host) ? '127.0.0.1' : host;
    if (ipaddr.isValid(address) && !this.#permits(address)) throw refusal(host);
  }

  /** Checks the very addresses that the socket will use, so a name cannot change between check and use. */
  readonly lookup: LookupFunction = (host, options, callback) => {
    lookUp(host, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, []);
      const permitted = found.filter(({ address }) => this.#names.includes(host) || this.#permits(address));
      const [first] = permitted;
      if (!first) return callback(refusal(host), []);
      return options.all ? callback(null, permitted) : callback(null, first.address, first.family);
    });
  };

  #permits(text: string): boolean {
    const address = ipaddr.process(text);
    const allowed = ([base, bits]: [typeof address, number]) =>
      base.kind() === address.kind() && address.match(base, bits);
    return address.range() === 'unicast' || this.#ranges.some(allowed);
  }
}
