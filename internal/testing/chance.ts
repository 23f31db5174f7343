/** Random choices that a seed repeats exactly. */
export class Chance {
  #state: number;

  constructor(seed: number) {
    // Scrambled, or neighbouring seeds would be the same sequence a few steps apart.
    this.#state = mix(seed);
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return (mix(this.#state) >>> 0) / 2 ** 32;
  }

  happens(probability: number): boolean {
    return probability > 0 && this.fraction() < probability;
  }

  /** A whole number, both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** A whole number from 1 to `most`, as likely to have few digits as many: races happen on every scale of time. */
  upTo(most: number): number {
    return Math.round(most ** this.fraction());
  }

  pick<T>(options: readonly T[]): T {
    return options[this.between(0, options.length - 1)] as T;
  }
}

function mix(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  const twice = Math.imul(once ^ (once >>> 15), 0x735a2d97);
  return twice ^ (twice >>> 15);
}
