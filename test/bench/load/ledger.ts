import { numberOf } from './requests.ts';

/** The random end of a UUID, as a number: holding the strings would keep every response alive. */
const fingerprint = (deliveryId?: string) => (deliveryId ? Number.parseInt(deliveryId.slice(-7), 16) + 1 : 0);

/** What became of each request of one phase, numbered from `first`. */
export class Ledger {
  readonly first: number;
  readonly count: number;
  readonly sentAt: Float64Array;
  accepted = 0;
  booked = 0;
  lastBookedAt = 0;
  readonly #bookedAt: Float64Array;
  readonly #acceptedAs: Uint32Array;
  readonly #bookedAs: Uint32Array;

  constructor(first: number, count: number) {
    this.first = first;
    this.count = count;
    this.sentAt = new Float64Array(count);
    this.#bookedAt = new Float64Array(count);
    this.#acceptedAs = new Uint32Array(count);
    this.#bookedAs = new Uint32Array(count);
  }

  accept(slot: number, deliveryId?: string) {
    this.#acceptedAs[slot] = fingerprint(deliveryId);
    this.accepted++;
  }

  /** A repeated report counts once. Whether it was stored twice is for the system's audit to say. */
  book(packageId: string, at: number, deliveryId?: string) {
    const slot = numberOf(packageId) - this.first;
    if (this.#bookedAt[slot] !== 0) return;
    this.#bookedAt[slot] = at;
    this.#bookedAs[slot] = fingerprint(deliveryId);
    this.lastBookedAt = Math.max(this.lastBookedAt, at);
    this.booked++;
  }

  checkIds() {
    const slot = this.#bookedAs.findIndex((id, i) => id !== 0 && id !== this.#acceptedAs[i]);
    if (slot >= 0) throw new Error(`request ${this.first + slot} was booked under another id than its 202 gave`);
  }

  get perSecond() {
    return (1000 * this.count) / (this.lastBookedAt - (this.sentAt[0] ?? 0));
  }

  latency() {
    const sorted = this.#bookedAt.map((at, slot) => at - (this.sentAt[slot] ?? 0)).sort();
    const percentile = (share: number) => sorted[Math.ceil(share * sorted.length) - 1] ?? Number.NaN;
    return { p50: percentile(0.5), p99: percentile(0.99), max: percentile(1) };
  }
}
