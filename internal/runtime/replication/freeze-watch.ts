import type { Clock } from '../api/clock.ts';
import type { Bus } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import { StoreFault } from '../store/database.ts';
import { readWitness } from './copies.ts';
import { LEASE_MS } from './lease.ts';
import { CHANGELOG_LOST } from './writer.ts';

/**
 * Notices that the active copy's process has stood still for longer than a lease. Another copy may have had a term
 * meanwhile, and a power cut may have taken all of that term from the changelog, which the fence would not show.
 */
export class FreezeWatch {
  readonly #options: { bus: Bus; clock: Clock; service: string };
  readonly #term: Session;
  #awakeAt: number;
  #wasFrozen = false;
  /** Whether there should be a witness, and whether it has been seen since the last freeze. */
  #witness: 'none' | 'seen' | 'unseen' = 'none';

  constructor(options: { bus: Bus; clock: Clock; service: string }, term: Session) {
    this.#options = options;
    this.#term = term;
    this.#awakeAt = options.clock.now();
  }

  /** Call more often than once in a lease. Gives whether it has been frozen since `noteActive`. */
  look(): boolean {
    const now = this.#options.clock.now();
    const isFreeze = now - this.#awakeAt > LEASE_MS;
    this.#awakeAt = now;
    this.#wasFrozen ||= isFreeze;
    if (isFreeze && this.#witness === 'seen') this.#witness = 'unseen';
    return this.#wasFrozen;
  }

  /** The changelog has shown that this copy is still the active one. */
  noteActive(): void {
    this.#wasFrozen = false;
  }

  /** From now on, the broker has a witness unless it has restarted. */
  expectWitness(): void {
    this.#witness = 'seen';
  }

  /** After a freeze, ends the term if the broker has restarted. Otherwise there is nothing to wait for. */
  checkWitness(): Promise<void> | undefined {
    const { bus, service } = this.#options;
    this.look();
    if (this.#witness !== 'unseen') return undefined;
    return this.#term.guard(readWitness(bus, service)).then((witness) => {
      if (witness) return this.expectWitness();
      this.#term.end(CHANGELOG_LOST);
      throw new StoreFault(CHANGELOG_LOST);
    });
  }
}
