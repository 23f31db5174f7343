import type { ChargeResult, Provider } from '../src/provider.ts';

/** What goes wrong with one call: it fails or is slow, before or after it takes effect. */
export type Trouble = 'fails before' | 'fails after' | 'slow before' | 'slow after';
const TROUBLES: Trouble[] = ['fails before', 'fails after', 'slow before', 'slow after'];

/** Picks a trouble for that share of the calls. */
export const sometimes = (share: number, random: () => number) => () =>
  random() < share ? TROUBLES[Math.floor(random() * TROUBLES.length)] : undefined;

/** A provider that keeps its books in memory. It declines the card `declined`. */
export class FakeProvider implements Provider {
  readonly charges: { chargeId: string; orderId: string; cents: number; refunds: number }[] = [];
  trouble: (call: 'charge' | 'refund') => Trouble | undefined = () => undefined;
  readonly #answers = new Map<string, unknown>();
  readonly #stall: () => Promise<unknown>;

  /** `stall` is the wait of a slow call. */
  constructor(stall: () => Promise<unknown>) {
    this.#stall = stall;
  }

  charge(key: string, { orderId, card, cents }: Parameters<Provider['charge']>[1]) {
    return this.#call('charge', key, (): ChargeResult => {
      if (card === 'declined') return { status: 'declined' };
      const chargeId = `ch-${this.charges.length + 1}`;
      this.charges.push({ chargeId, orderId, cents, refunds: 0 });
      return { status: 'paid', chargeId };
    });
  }

  refund(key: string, { chargeId }: { chargeId: string }) {
    return this.#call('refund', key, () => {
      const charge = this.charges.find((charge) => charge.chargeId === chargeId);
      if (!charge) throw new Error(`there is no charge ${chargeId}`);
      charge.refunds++;
    });
  }

  async #call<Answer>(call: 'charge' | 'refund', key: string, takeEffect: () => Answer): Promise<Answer> {
    const trouble = this.trouble(call);
    if (trouble === 'fails before') throw new Error('the provider is down');
    if (trouble === 'slow before') await this.#stall();
    if (!this.#answers.has(key)) this.#answers.set(key, takeEffect());
    if (trouble === 'fails after') throw new Error('the connection broke');
    if (trouble === 'slow after') await this.#stall();
    return this.#answers.get(key) as Answer;
  }
}
