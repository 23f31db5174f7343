import { anyDrone, type Mission, type Orders, orders, ROLL_CALL } from '../../../streams/delivery/drone-link.ts';
import { type Bus, type Clock, isRejection, parseJson, validate } from '../../platform/index.ts';
import { Pilot } from './pilot.ts';

/** Flies the drones that get orders. It knows only what a real drone would be told, and it stores nothing. */
export class Simulator {
  readonly #bus: Bus;
  readonly #clock: Clock;
  readonly #positionEvery: number;
  readonly #flies: (droneId: string, mission: Mission) => boolean;
  readonly #pilots = new Map<string, Pilot>();
  readonly #stops: (() => void)[];
  #lastLanding: number;

  constructor(bus: Bus, clock: Clock, positionEvery = 1000, flies = (_droneId: string, _mission: Mission) => true) {
    this.#flies = flies;
    this.#bus = bus;
    this.#clock = clock;
    this.#positionEvery = positionEvery;
    this.#lastLanding = clock.now();
    const requestOrders = () => bus.notify(ROLL_CALL, '');
    const unsubscribe = bus.subscribe(anyDrone('orders'), ({ bytes }) => {
      try {
        this.#onOrders(validate(orders, parseJson(bytes)));
      } catch (error) {
        if (!isRejection(error)) throw error;
      }
    });
    this.#stops = [unsubscribe, bus.onChange(requestOrders)];
    requestOrders();
  }

  get lastFlying(): number {
    return this.#pilots.size > 0 ? this.#clock.now() : this.#lastLanding;
  }

  stop(): void {
    for (const stop of this.#stops) stop();
    for (const pilot of this.#pilots.values()) pilot.stop();
    this.#pilots.clear();
  }

  readonly #onOrders = ({ droneId, action, mission, position }: Orders): void => {
    let pilot = this.#pilots.get(droneId);
    if (pilot && pilot.mission.id !== mission?.id) {
      pilot.stop();
      this.#pilots.delete(droneId);
      this.#lastLanding = this.#clock.now();
      pilot = undefined;
    }
    if (!mission || !this.#flies(droneId, mission)) return;
    // After a restart, a flight goes on from where the drone service last heard of it.
    const from = action === 'prepare' ? mission.depot : (position ?? mission.depot);
    const link = { bus: this.#bus, droneId, positionEvery: this.#positionEvery, onOrders: this.#onOrders };
    pilot ??= new Pilot(this.#clock, link, mission, from);
    this.#pilots.set(droneId, pilot);
    pilot.follow(action, mission);
  };
}
