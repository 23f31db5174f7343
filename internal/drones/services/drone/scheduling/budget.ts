// Planning is bounded by counted steps and never by the clock, so a simulated run can be repeated exactly.
import type { Context } from '../../../../runtime/index.ts';

/** A step is about the work of timing one flight. */
export const COST = { firstLook: 5, zoneLookup: 30, leg: 30, bentLeg: 400, noWay: 15_000, move: 600 };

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
export const CREDIT = { most: 4_000_000, forBooking: 3000, forFlight: 50_000 };

/** The share of the credit that one search may use, and the part of it that it must leave for others. */
const EFFORTS = {
  /** For a booking that has a deadline. */
  full: { share: 1 / 16, kept: 0 },
  /** For one that could also wait. */
  spare: { share: 1 / 16, kept: CREDIT.most / 2 },
  /** For one that has a drone already. */
  brief: { share: 1 / 128, kept: 0 },
};
export type Effort = keyof typeof EFFORTS;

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

  /** Runs a search, and pays for it. */
  pay<T>(effort: Effort, search: (budget: Budget) => T): T {
    const { share, kept } = EFFORTS[effort];
    const drawn = Math.floor(Math.max(0, this.#steps - kept) * share);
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
