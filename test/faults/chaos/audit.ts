// Judges a system by its public API alone, so it serves any deployment.
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';

export interface Promised {
  /** The id of every booking that got a 202. Retry each under its Idempotency-Key until it has: any other is doubled. */
  accepted: Iterable<string>;
  /** Those whose cancel got a 202. */
  cancelled?: Iterable<string>;
}

export type Findings = Awaited<ReturnType<typeof audit>>;

const ENDED = ['cancelled', 'failed'];
/** A reassignment repeats the drone's own events, so only these are held to once. */
const ONCE = /^delivery\.(requested|package\.created|scheduled|cancelled|failed|completed)$/;

/**
 * Waits for the system to settle, for as long as it makes progress, then lists the ids behind each broken promise.
 * `patience` is how long it may stand still. `headers` carries an operator's key, where one is needed.
 */
export async function audit(url: string, promised: Promised, { patience = 30_000, headers = {} } = {}) {
  const api = reader(url, headers, patience);
  const accepted = new Set(promised.accepted);
  const cancelled = new Set(promised.cancelled);
  let state = await inspect(api, accepted, cancelled);
  for (let fewest = Number.POSITIVE_INFINITY, since = 0; state.unsettled > 0; ) {
    if (state.unsettled < fewest) [fewest, since] = [state.unsettled, Date.now()];
    if (Date.now() - since >= patience) break;
    await sleep(Math.min(1000, patience / 10));
    state = await inspect(api, accepted, cancelled);
  }
  const { deliveries, faults } = state;
  await eachAtOnce(deliveries, async ({ id, status }) => {
    const types = (await api.get(`/api/deliveries/${id}/events`)).items.map(({ type }) => type);
    const once = types.filter((type) => ONCE.test(type));
    const outcomes = once.filter((type) => /cancelled|failed|completed/.test(type));
    if (new Set(once).size < once.length || outcomes.length > 1) faults.doubled.push(id);
    if (status === 'scheduled' && !once.includes('delivery.scheduled')) faults.lost.push(id);
  });
  const deadLetters = (await api.all('/api/deadletters')).map(({ service, reason }) => `${service}: ${reason}`);
  const statuses: Record<string, number> = {};
  for (const { status, failure } of deliveries) {
    const name = failure ? `${status} (${failure.code})` : status;
    statuses[name] = (statuses[name] ?? 0) + 1;
  }
  return { statuses, faults: { ...faults, deadLetters } };
}

/** A cheap look between faults: waits until none of the newest deliveries is pending. */
export async function newestDecided(url: string, count: number, patience: number, headers = {}): Promise<void> {
  const api = reader(url, headers, patience);
  for (const started = Date.now(); ; await sleep(250)) {
    const pending = (await api.all('/api/deliveries', count)).filter(({ status }) => status === 'pending');
    if (pending.length === 0) return;
    if (Date.now() - started > patience) throw new Error(`${pending.length} stuck, such as ${pending[0].id}`);
  }
}

/** One line for each kind of fault found. Empty if the system kept its promises. */
export const complaints = ({ faults }: Findings): string[] =>
  Object.entries(faults)
    .filter(([, found]) => found.length > 0)
    .map(([kind, found]) => `${found.length} ${kind}, such as ${found.slice(0, 3).join(', ')}`);

async function inspect(api: ReturnType<typeof reader>, accepted: Set<string>, cancelled: Set<string>) {
  const deliveries = await api.all('/api/deliveries');
  const byId = new Map(deliveries.map((delivery) => [delivery.id, delivery]));
  const idsWhere = (test) => deliveries.filter(test).map(({ id }): string => id);
  const waits = ({ id, status, lastChange }) =>
    status === 'pending' || lastChange?.status === 'pending' || (cancelled.has(id) && !lastChange);
  const faults = {
    lost: [...accepted].filter((id) => !byId.has(id)),
    doubled: idsWhere(({ id }) => !accepted.has(id)),
    stuck: idsWhere(waits),
    overlapping: [] as string[],
    orphaned: [] as string[],
    unreserved: [] as string[],
  };
  const reserved = new Set<string>();
  await eachAtOnce(await api.all('/api/drones'), async ({ id: droneId, reservationCount }) => {
    if (reservationCount === 0) return;
    let busyUntil = '';
    for (const { deliveryId, from, to } of (await api.get(`/api/drones/${droneId}`)).reservations) {
      const delivery = byId.get(deliveryId);
      if (from < busyUntil) faults.overlapping.push(deliveryId);
      if (delivery?.droneId !== droneId || ENDED.includes(delivery.status) || reserved.has(deliveryId)) {
        faults.orphaned.push(deliveryId);
      }
      reserved.add(deliveryId);
      if (to > busyUntil) busyUntil = to;
    }
  });
  faults.unreserved = idsWhere(({ id, status }) => status === 'scheduled' && !reserved.has(id));
  const unsettled = [faults.lost, faults.stuck, faults.orphaned, faults.unreserved].flat().length;
  return { deliveries, faults, unsettled };
}

/** Takes only whole answers: one that lacks a service's part could hide a fault. */
function reader(url: string, headers: Record<string, string>, patience: number) {
  async function get(path: string) {
    for (const started = Date.now(); ; await sleep(100)) {
      try {
        const { statusCode, body: text } = await request(url + path, { headers, headersTimeout: 10_000 });
        const body = await text.json();
        if (statusCode === 200 && !body.unavailable) return body;
        throw new Error(`GET ${path} gave ${statusCode}: ${body.detail ?? `no ${body.unavailable}`}`);
      } catch (error) {
        if (Date.now() - started > patience) throw error;
      }
    }
  }
  async function all(path: string, enough = Number.POSITIVE_INFINITY) {
    const items = [];
    for (let cursor = ''; cursor !== null && items.length < enough; ) {
      const page = await get(`${path}?limit=1000&cursor=${encodeURIComponent(cursor)}`);
      items.push(...page.items);
      cursor = page.next;
    }
    return items;
  }
  return { get, all };
}

async function eachAtOnce<T>(items: T[], act: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const work = async () => {
    for (const item of queue) await act(item);
  };
  await Promise.all(Array.from({ length: 32 }, work));
}
