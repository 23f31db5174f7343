import { assertFields, mistake } from '../../../streams/declaring.ts';
import { type Envelope, isServiceSource } from '../../../streams/envelope.ts';
import { type EventType, isEventType } from '../../../streams/event.ts';
import { covers } from '../../../streams/topology.ts';
import { systemClock } from '../../runtime/api/clock.ts';
import type { HeaderReader } from '../../runtime/api/cloud-event.ts';
import { messageOf, Rejection } from '../../runtime/api/errors.ts';
import { dataFor, MAX_KEY_LENGTH } from '../../runtime/processing/incoming.ts';
import type { Directory } from '../inspect/directory.ts';
import { EarlierEvents, type Wanted } from './earlier-events.ts';
import { envelopeOf, parse } from './envelope.ts';

export interface WaitOptions {
  /** In milliseconds. It waits for ever if this is absent. */
  timeout?: number | undefined;
  signal?: AbortSignal | undefined;
}

interface Waiter extends Wanted {
  settled: boolean;
  resolve(envelope: Envelope): void;
  reject(error: unknown): void;
}

/** Those who wait for one kind of event, by key, and their shared subscription. */
interface Watch {
  readonly byKey: Map<string, Set<Waiter>>;
  unsubscribe(): void;
}

const RECHECK_MS = 30_000;

/** Subscribes first and looks for earlier events second, so that an event is found whenever it comes. */
export class Waiters {
  readonly #directory: Directory;
  readonly #earlier: EarlierEvents;
  readonly #watches = new Map<EventType, Watch>();
  readonly #all = new Set<Waiter>();
  readonly #recheck: NodeJS.Timeout | undefined;

  /** Where the broker `spansServers`, a link between two can lose a live message while this connection stays up. */
  constructor(directory: Directory, spansServers: boolean) {
    this.#directory = directory;
    this.#earlier = new EarlierEvents(directory, (subject, body) => {
      for (const event of this.#watches.keys()) {
        if (covers(event.type, subject)) this.#offer(event, subject, Buffer.from(body));
      }
    });
    const lookAgain = () => this.#all.forEach(this.#earlier.find);
    directory.bus.onChange(() => {
      // A broker that has lost its store numbers its messages from the start.
      for (const { searched } of this.#all) searched.clear();
      if (directory.bus.connected) lookAgain();
    });
    if (spansServers) this.#recheck = setInterval(lookAgain, RECHECK_MS).unref();
  }

  add(given: string | number, events: readonly EventType[], options: WaitOptions = {}): Promise<Envelope> {
    assertFields('waitFor', options, ['timeout', 'signal']);
    const { timeout = Number.POSITIVE_INFINITY } = options;
    const key = typeof given === 'number' ? String(given) : given;
    if (typeof key !== 'string' || key === '') mistake("waitFor takes a key, such as an order's id, first");
    if (events.length === 0 || !events.every(isEventType)) mistake('waitFor takes a list of events from defineEvent');
    if (!(timeout > 0)) mistake('waitFor: timeout must be a number of milliseconds above 0');
    options.signal?.throwIfAborted();
    // Thousands may share one signal, and Node warns of a leak if each listens to it.
    const signal = options.signal && AbortSignal.any([options.signal]);

    return new Promise((resolve, reject) => {
      const ending =
        <T>(end: (value: T) => void) =>
        (value: T) => {
          cancelTimer?.();
          signal?.removeEventListener('abort', onAbort);
          this.#remove(waiter);
          end(value);
        };
      const waiter: Waiter = {
        key: key.slice(0, MAX_KEY_LENGTH),
        events,
        settled: false,
        searched: new Map(),
        resolve: ending(resolve),
        reject: ending(reject),
      };
      const onAbort = () => waiter.reject(signal?.reason);
      const onTimeout = () => {
        const types = events.map(({ type }) => type).join(' or ');
        waiter.reject(new DOMException(`no ${types} for ${key} came within ${timeout} ms`, 'TimeoutError'));
      };
      const cancelTimer = Number.isFinite(timeout) ? systemClock.after(timeout, onTimeout) : undefined;
      signal?.addEventListener('abort', onAbort);
      this.#all.add(waiter);
      for (const event of events) {
        const { byKey } = this.#watchOf(event);
        byKey.set(waiter.key, (byKey.get(waiter.key) ?? new Set<Waiter>()).add(waiter));
      }
      this.#earlier.find(waiter);
    });
  }

  close(): void {
    clearInterval(this.#recheck);
    for (const waiter of this.#all) waiter.reject(new Error('the client was closed before the event came'));
  }

  #watchOf(event: EventType): Watch {
    const watch = this.#watches.get(event) ?? {
      byKey: new Map(),
      unsubscribe: this.#directory.bus.subscribe(event.type, ({ subject, bytes, header }) =>
        this.#offer(event, subject, bytes, header),
      ),
    };
    this.#watches.set(event, watch);
    return watch;
  }

  #remove(waiter: Waiter): void {
    waiter.settled = true;
    this.#all.delete(waiter);
    for (const event of waiter.events) {
      const watch = this.#watches.get(event);
      const sameKey = watch?.byKey.get(waiter.key);
      if (sameKey?.delete(waiter) && sameKey.size === 0) watch?.byKey.delete(waiter.key);
      if (watch?.byKey.size !== 0) continue;
      watch.unsubscribe();
      this.#watches.delete(event);
    }
  }

  /** An outside message that does not fit is passed over, as services refuse it too. A service's event is not. */
  #offer(event: EventType, subject: string, bytes: Uint8Array, header?: HeaderReader): void {
    const message = parse(subject, event, bytes, header);
    for (const waiter of this.#watches.get(event)?.byKey.get(message.metadata.subject) ?? []) {
      try {
        waiter.resolve(envelopeOf(message, dataFor(event, message)));
      } catch (error) {
        if (!isServiceSource(message.metadata.source)) continue;
        waiter.reject(
          new Rejection(`${subject} has come, but does not fit this program's schema: ${messageOf(error)}`),
        );
      }
    }
  }
}
