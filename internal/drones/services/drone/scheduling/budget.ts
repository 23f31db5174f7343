// Planning is bounded by counted steps and never by the clock, so the same orders always give the same plan.
import type { Context } from '../../../../runtime/index.ts';

/** A step is about the work of timing one flight. */
export const COST = { firstLook: 5, zoneLookup: 30, leg: 30, bentLeg: 400, move: 600 };

/** The steps that one search has left. */
export class Budget {
  left: number;

  constructor(steps: number) {
    this.left = steps;
  }

  get isSpent(): boolean {
    return this.left <= 0;
  }

  spend(steps: number): void {
    this.left -= steps;
  }
}

/**
 * Searches draw on a shared credit of steps, which grows as bookings are placed and flights end. So a rare hard order
 * gets a long search, while a flood of orders for a full fleet gets short ones.
 */
export const CREDIT = { most: 4_000_000, forBooking: 1000, forFlight: 50_000 };

/** One search may use this share of the credit. */
const SHARE = 1 / 16;
/** Every search has these steps, whatever the credit. */
const FREE_STEPS = 1000;

export class Credit {
  #steps: number;

  constructor(steps = CREDIT.most) {
    this.#steps = steps;
  }

  get steps(): number {
    return this.#steps;
  }

  /** Runs a search, and pays for it. Half of the credit is kept for those that are `pressing`. */
  pay<T>(pressing: boolean, search: (budget: Budget) => T): T {
    const usable = Math.max(0, this.#steps - (pressing ? 0 : CREDIT.most / 2));
    const drawn = Math.floor(usable * SHARE);
    const budget = new Budget(drawn + FREE_STEPS);
    const result = search(budget);
    this.#steps = Math.max(0, this.#steps - Math.max(0, drawn - budget.left));
    return result;
  }

  add({ onRollback }: Pick<Context, 'onRollback'>, steps: number): void {
    const before = this.#steps;
    this.#steps = Math.min(CREDIT.most, before + steps);
    if (this.#steps === before) return;
    onRollback(() => {
      this.#steps = before;
    });
  }
}
