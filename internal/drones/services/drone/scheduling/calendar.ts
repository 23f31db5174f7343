import type { Slot } from '../records.ts';
import type { GapIndex } from './gap-index.ts';

const FOREVER = 1e12;

/** In whole seconds. It includes `from` and not `to`. */
export interface Interval {
  readonly from: number;
  readonly to: number;
}

/** The index of the first item for which `reached` holds, in a list sorted so that it then holds for the rest. */
export function firstWhere<T>(items: readonly T[], reached: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reached(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The first of these intervals that overlaps the given one. They must be in order, and apart. */
function firstOverlap<T extends Interval>(intervals: readonly T[], { from, to }: Interval): T | undefined {
  const next = intervals[firstWhere(intervals, (interval) => interval.to > from)];
  return next && next.from < to ? next : undefined;
}

/** Gives a calendar its slots, in order. */
export type SlotSource = () => Slot[];

/**
 * One drone's reservations in order, loaded at their first use. The gaps between them, less its closures, are kept in an
 * index for booking.
 */
export class Calendar {
  readonly #drone: number;
  #slots: Slot[] | SlotSource;
  #index: GapIndex | undefined;
  #closures: readonly Interval[] = [];
  #busyUntil = 0;
  #busyAtFirst: ((slots: Slot[]) => number) | undefined;

  /** Takes the drone's number in its pool. */
  constructor(drone: number, source?: SlotSource) {
    this.#drone = drone;
    this.#slots = source ?? (() => []);
  }

  get slots(): Slot[] {
    return typeof this.#slots === 'function' ? this.#load(this.#slots) : this.#slots;
  }

  /** Sets `busyUntil` from the slots as they are now, without loading them sooner for that. */
  deriveBusyUntil(until: (slots: Slot[]) => number): void {
    if (typeof this.#slots === 'function') this.#busyAtFirst = until;
    else this.busyUntil = until(this.#slots);
  }

  /** Where its gaps are offered. With none, nothing can be booked. */
  get index(): GapIndex | undefined {
    return this.#index;
  }

  set index(index: GapIndex | undefined) {
    if (index === this.#index) return;
    this.#changeGaps(this.slots.length, () => {
      this.#index = index;
    });
  }

  /** In order, and apart. */
  get closures(): readonly Interval[] {
    return this.#closures;
  }

  set closures(closures: readonly Interval[]) {
    const { index } = this;
    this.index = undefined;
    this.#closures = closures;
    this.index = index;
  }

  /** No time before this second can be booked, even if no slot holds it. */
  get busyUntil(): number {
    if (typeof this.#slots === 'function') this.#load(this.#slots);
    return this.#busyUntil;
  }

  set busyUntil(second: number) {
    this.#changeGaps(this.#indexAt(Math.max(second, this.busyUntil)), () => {
      this.#busyUntil = second;
    });
  }

  closureDuring(interval: Interval): Interval | undefined {
    return this.#closures.length === 0 ? undefined : firstOverlap(this.#closures, interval);
  }

  isFree(interval: Interval): boolean {
    return interval.from >= this.busyUntil && !this.closureDuring(interval) && !firstOverlap(this.slots, interval);
  }

  hold(slot: Slot): void {
    const i = this.#indexAt(slot.from);
    if (slot.from < this.#gapStart(i) || slot.to > this.#gapEnd(i)) throw new Error('the slot overlaps another');
    this.#updateGap(i, 'remove');
    this.slots.splice(i, 0, slot);
    this.#updateGap(i, 'add');
    this.#updateGap(i + 1, 'add');
  }

  /** Returns the calendar's own object for the slot. */
  release(slot: Slot): Slot {
    const i = this.#indexAt(slot.from);
    const held = this.slots[i];
    if (held?.id !== slot.id) throw new Error('the slot is not held');
    this.#updateGap(i, 'remove');
    this.#updateGap(i + 1, 'remove');
    this.slots.splice(i, 1);
    this.#updateGap(i, 'add');
    return held;
  }

  #load(source: SlotSource): Slot[] {
    this.#slots = source();
    this.#busyUntil = this.#busyAtFirst?.(this.#slots) ?? 0;
    this.#busyAtFirst = undefined;
    return this.#slots;
  }

  #indexAt(time: number): number {
    return firstWhere(this.slots, ({ from }) => from >= time);
  }

  // Gap i lies just before slot i.
  #gapStart(i: number): number {
    return i === 0 ? 0 : (this.slots[i - 1] as Slot).to;
  }

  #gapEnd(i: number): number {
    return i === this.slots.length ? FOREVER : (this.slots[i] as Slot).from;
  }

  #changeGaps(last: number, change: () => void): void {
    for (let i = 0; i <= last; i++) this.#updateGap(i, 'remove');
    change();
    for (let i = 0; i <= last; i++) this.#updateGap(i, 'add');
  }

  #updateGap(i: number, action: 'add' | 'remove'): void {
    if (!this.#index) return;
    const to = this.#gapEnd(i);
    for (let from = Math.max(this.#gapStart(i), this.#busyUntil); from < to; ) {
      const closure = this.closureDuring({ from, to });
      this.#index[action](from, closure?.from ?? to, this.#drone);
      from = closure?.to ?? to;
    }
  }
}
