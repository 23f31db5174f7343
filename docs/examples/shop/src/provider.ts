import { failedAttempt, z } from 'quadrille';

const chargeResult = z.discriminatedUnion('status', [
  z.object({ status: z.literal('paid'), chargeId: z.string() }),
  z.object({ status: z.literal('declined') }),
]);
export type ChargeResult = z.infer<typeof chargeResult>;

/**
 * A payment provider. A call that throws or times out may have taken effect, or may still do so. Calls with the same
 * key take effect once, and all get the same answer.
 */
export interface Provider {
  charge(
    key: string,
    request: { orderId: string; card: string; cents: number },
    signal?: AbortSignal,
  ): Promise<ChargeResult>;
  refund(key: string, request: { chargeId: string }, signal?: AbortSignal): Promise<void>;
}

export function httpProvider(url: string): Provider {
  async function post(path: string, key: string, request: object, signal?: AbortSignal): Promise<unknown> {
    const headers = { 'content-type': 'application/json', 'idempotency-key': key };
    const response = await fetch(url + path, { method: 'POST', headers, body: JSON.stringify(request), signal });
    if (!response.ok)
      throw failedAttempt(`the provider answered ${response.status}`, response.headers.get('retry-after'));
    return response.json();
  }
  return {
    charge: async (...call) => chargeResult.parse(await post('/charges', ...call)),
    refund: async (...call) => void (await post('/refunds', ...call)),
  };
}
