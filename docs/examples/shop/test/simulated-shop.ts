import { type SimulationOptions, simulate } from 'quadrille/testing';
import { fraud } from '../src/fraud.ts';
import { orders } from '../src/orders.ts';
import { payments } from '../src/payments.ts';
import { shipping } from '../src/shipping.ts';
import { stock } from '../src/stock.ts';
import { FakeProvider } from './fake-provider.ts';

export const MINUTE = 60_000;
export const OPERATOR = { caller: { kind: 'operator' } } as const;

/** The whole shop, with a provider whose slow calls take from one to five simulated minutes. */
export async function simulatedShop(options?: SimulationOptions) {
  const provider: FakeProvider = new FakeProvider(() => system.sleep(MINUTE * (1 + 4 * system.random())));
  const system = await simulate([orders, fraud, stock, payments(provider), shipping], options);
  return { system, provider };
}
