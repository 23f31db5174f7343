import { Unavailable } from '../../runtime/api/errors.ts';
import type { SimulatedBroker } from './broker.ts';

/** Runs what the broker has sent to a client: at once, unless the client's process is frozen. */
export type Receive = (act: () => void) => void;

/** One unbroken connection. Each direction keeps its order, and whatever is on its way when it breaks is lost. */
export class Connection {
  open = true;
  readonly #broker: SimulatedBroker;
  readonly #receive: Receive;
  readonly #lastArrival = { broker: 0, client: 0 };
  readonly #unanswered = new Set<(error: unknown) => void>();

  constructor(broker: SimulatedBroker, receive: Receive) {
    this.#broker = broker;
    this.#receive = receive;
  }

  send(to: 'broker' | 'client', arrive: () => void): void {
    if (!this.open) return;
    const broker = this.#broker;
    const now = broker.clock.now();
    this.#lastArrival[to] = Math.max(this.#lastArrival[to], now + broker.conditions.latency());
    broker.inFlight++;
    broker.clock.after(this.#lastArrival[to] - now, () => {
      broker.inFlight--;
      if (!this.open) return;
      if (to === 'client') this.#receive(arrive);
      else arrive();
    });
  }

  /** A round trip. `atBroker` answers when it likes, or throws. */
  ask<T>(atBroker: (answer: (value: T) => void) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (!this.open) throw new Unavailable('the broker is unreachable');
      const reply = (settle: () => void) => this.send('client', () => this.#unanswered.delete(reject) && settle());
      this.#unanswered.add(reject);
      this.send('broker', () => {
        try {
          atBroker((value) => reply(() => resolve(value)));
        } catch (error) {
          reply(() => reject(error));
        }
      });
    });
  }

  /** Tells those who wait that no answer will come. */
  abandon(): void {
    for (const reject of this.#unanswered) reject(new Unavailable('the broker is unreachable'));
    this.#unanswered.clear();
  }
}
