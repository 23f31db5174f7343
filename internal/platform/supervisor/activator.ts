import type { Incoming } from '../../runtime/bus/bus.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { headersFor, optionsIn } from '../../runtime/processing/calls.ts';
import type { WakeConditions } from '../run/supervision.ts';

/** A process is woken this long before its timer, so that the timer fires on time. */
const WAKE_AHEAD_MS = 1000;
const CLOCK_CHECK_MS = 500;
const CONSUMER_CHECK_MS = 10_000;
const MAX_HELD_CALLS = 10_000;
const CALL_TIMEOUT_MS = 15_000;

/**
 * Subscribes in place of a process that `--idle` has stopped, and wakes it for a message, a call or a timer.
 * run/scale-to-zero.ts describes the handshake.
 */
export class Activator {
  /** False once the connection to the broker has been lost. The woken process must then allow for an outage. */
  stayedConnected = true;
  readonly #bus: NatsBus;
  readonly #cleanups: (() => void)[] = [];
  readonly #held: { call: Incoming; at: number }[] = [];
  #conditions: WakeConditions[];
  #wakeRequested = false;
  #wake: (() => void) | undefined;
  #handedOver = false;

  constructor(bus: NatsBus, conditions: WakeConditions[]) {
    this.#bus = bus;
    this.#conditions = conditions;
  }

  /** Resolves once the broker has the subscriptions, so that the process can stop without a gap. */
  async start(): Promise<void> {
    const bus = this.#bus;
    for (const { consumers, calls } of this.#conditions) {
      for (const { subject } of consumers) this.#cleanups.push(bus.subscribe(subject, this.#requestWake));
      for (const subject of calls) this.#cleanups.push(bus.serve(subject, (call) => this.#onCall(call)));
    }
    this.#cleanups.push(
      // Only the service itself can tell whether a broker that has come back has lost its events.
      bus.onChange(() => {
        this.stayedConnected = false;
        if (bus.connected) this.#requestWake();
      }),
    );
    await bus.connection?.flush().catch(() => {});
  }

  /** Called when the process has exited, with its final conditions. Calls `wake` at most once. */
  wakeWhenNeeded(conditions: WakeConditions[], wake: () => void): void {
    this.#conditions = conditions;
    this.#wake = wake;
    const wakeAt = Math.min(...conditions.map((unit) => unit.wakeAt ?? Number.POSITIVE_INFINITY)) - WAKE_AHEAD_MS;
    const isDue = () => Date.now() + CLOCK_CHECK_MS >= wakeAt;
    // The clock is read again and again, as one long timeout would not count the time that the machine is suspended.
    const intervals = [
      setInterval(() => isDue() && this.#requestWake(), CLOCK_CHECK_MS),
      setInterval(() => this.#checkConsumers(), CONSUMER_CHECK_MS),
    ];
    this.#cleanups.push(...intervals.map((interval) => () => clearInterval(interval)));
    if (this.#wakeRequested || isDue()) this.#requestWake();
    else void this.#checkConsumers();
  }

  /** Unsubscribes and forwards the held calls. Called when the process is ready again, or did not stop after all. */
  handOver(): void {
    this.close();
    this.#handedOver = true;
    // A command whose caller gave up long ago must not take effect now.
    for (const { call, at } of this.#held.splice(0)) if (Date.now() - at < CALL_TIMEOUT_MS) this.#forward(call);
  }

  close(): void {
    this.#wake = undefined;
    for (const stop of this.#cleanups.splice(0)) stop();
  }

  readonly #requestWake = (): void => {
    const wake = this.#wake;
    this.#wakeRequested = true;
    this.#wake = undefined;
    wake?.();
  };

  #onCall(call: Incoming): void {
    const answer = this.#conditions.find(({ answers }) => Object.hasOwn(answers, call.subject))?.answers[call.subject];
    // While the process stops or starts, its saved answers may be stale. Only a status call is answered from them then.
    const isCurrent = this.#wake !== undefined || call.subject.endsWith('.runtime.status');
    if (this.#handedOver) {
      this.#forward(call);
    } else if (answer !== undefined && isCurrent) {
      call.respond(JSON.stringify(answer));
    } else {
      if (this.#held.length < MAX_HELD_CALLS) this.#held.push({ call, at: Date.now() });
      this.#requestWake();
    }
  }

  #forward(call: Incoming): void {
    const { subject, bytes, respond } = call;
    this.#bus.request(subject, Buffer.from(bytes).toString(), CALL_TIMEOUT_MS, headersFor(optionsIn(call))).then(
      (answer) => respond(Buffer.from(answer.bytes).toString(), answer.headers),
      () => {},
    );
  }

  /** Catches what came before the subscriptions did, and a consumer that has been lost. */
  async #checkConsumers(): Promise<void> {
    const consumers = this.#conditions.flatMap((unit) => unit.consumers);
    const states = await Promise.all(consumers.map(({ stream, name }) => this.#bus.consumer(stream, name))).catch(
      () => [],
    );
    if (states.some((state) => !state || state.pending + state.unacked > 0)) this.#requestWake();
  }
}
