// How an operation is timed: one at a time for its latency, or many at once for its rate.
import { now } from '../load/clock.ts';
import { settle } from '../phases.ts';
import { figure, median } from '../report.ts';
import type { Rig } from './rig.ts';

const PATIENCE_MS = 120_000;

export interface Size {
  count: number;
  /** How many clients work at once. */
  width: number;
}

export interface Result {
  size: string;
  value: number;
  unit: 'ms' | '/s';
  /** What its peer gave, if that was measured alongside. Null if there is no sense in comparing. */
  base?: number | null;
}

export type Row = [operation: string, small: Result, large: Result];
export type Scenario = (rig: Rig) => Promise<Row[]>;

export const scaled = ({ settings }: Rig, count: number) => Math.ceil(settings.quick ? count / 10 : count);

export async function smallAndLarge(
  rig: Rig,
  operation: string,
  measure: (size: Size) => Promise<Result>,
  { count = 5000, width = 256 } = {},
): Promise<Row> {
  const small = await measure({ count: scaled(rig, 100), width: 1 });
  return [operation, small, await measure({ count: scaled(rig, count), width })];
}

/** The row, with its ratios taken to a peer and not to plain booking. */
export const compared = ([operation, small, large]: Row, [, peerSmall, peerLarge]: Row): Row => [
  operation,
  { ...small, base: peerSmall.value },
  { ...large, base: peerLarge.value },
];

/** Effects that show somewhere other than in the answer to their request. */
export class Arrivals {
  readonly #arrived = new Set<string>();
  readonly #waiting = new Map<string, () => void>();

  note(key = '') {
    this.#arrived.add(key);
    this.#waiting.get(key)?.();
  }

  async of(key: string) {
    if (!this.#arrived.has(key)) await new Promise<void>((resolve) => this.#waiting.set(key, resolve));
  }
}

/**
 * Does `act` to each item. If the work goes on after `act`, `effect` waits for its end. A lone client waits for that
 * too, and gives the median time. Several do not, and give the rate up to the last effect.
 */
export async function pace<Item>(
  { sandbox }: Rig,
  items: Item[],
  width: number,
  act: (item: Item, client: number) => unknown,
  effect?: (item: Item) => Promise<unknown>,
): Promise<Result> {
  await settle(sandbox);
  const [queue, times, start] = [items.values(), [] as number[], now()];
  let end = start;
  async function finish(item: Item, began: number) {
    await effect?.(item);
    end = now();
    times.push(end - began);
  }
  async function work(client: number) {
    for (const item of queue) {
      const began = now();
      await act(item, client);
      const finished = finish(item, began).catch(sandbox.fail);
      if (width === 1) await finished;
    }
  }
  for (let client = 0; client < width; client++) work(client).catch(sandbox.fail);
  await sandbox.until(`${items.length} operations to end`, () => times.length === items.length, PATIENCE_MS);
  const size = figure(items.length);
  if (width === 1) return { size, value: median(times), unit: 'ms' };
  return { size, value: (1000 * items.length) / (end - start), unit: '/s' };
}

export const times = (count: number) => Array.from({ length: count }, (_, i) => i);
