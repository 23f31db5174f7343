import { registrySubject, type StreamSettings } from '../../../streams/topology.ts';
import { messageOf, Unavailable } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { failoverSettings } from '../../runtime/replication/stream-settings.ts';
import type { Membership } from '../../runtime/store/membership.ts';
import { readRecord } from '../../runtime/sync/registry.ts';
import type { KeyCache } from './key-cache.ts';
import {
  appendToKeyLog,
  contentOf,
  droppedFrom,
  EMPTY_LOG,
  type KeyLog,
  keysStream,
  missingFrom,
  readKeyLog,
} from './key-log.ts';
import { keysVersion, withKeys } from './keys.ts';
import {
  ensureKeysStream,
  hasLearnedKeys,
  installationOf,
  isAtStage,
  isKnownOff,
  recordKeysRequired,
  startSharingKeys,
  stopSharingKeys,
} from './shared-keys.ts';

const INTERVAL_MS = 250;
/** A request is admitted only by keys that the broker has confirmed at most this long before it came. */
const MAX_AGE_MS = 1000;
/** How long it waits for that, as while the broker elects a leader. */
const WAIT_TIMEOUT_MS = 15_000;

const NO_SERVICE = 'no service has connected to the broker';
const turnedOff = (service: string | undefined) =>
  'failover has been turned off. Start the gateway that ran without it with --failover. ' +
  `If its folder is lost, ${service ? `run "quadrille promote ${service}"` : 'start this one once without the flag'}`;
const NOT_SHARED =
  'no gateway that knows them has connected to the broker. Start the one that has them with --failover, ' +
  'or make the first with "quadrille keys add --operator --failover"';

export interface KeySyncOptions {
  bus: Bus;
  log: Log;
  cache: KeyCache;
  settings: StreamSettings & { data: string; failover: boolean | undefined };
  /** The gateway's own service, if it has one. */
  service?: string | undefined;
  /** The installations that the folder's stores have joined. */
  joined(): string[];
  /** Whether this gateway would know of any keys that were made while failover was off. */
  isOriginal(log: KeyLog): boolean;
  /** It requires a key in any case, and does not wait to hear whether there are any. */
  startsLocked: boolean;
}

/**
 * Keeps a gateway's folder and the broker in step: each gets the keys and revocations that only the other has. Without
 * `failover` it does so once, and then closes the broker's log.
 */
export class KeySync {
  readonly #options: KeySyncOptions;
  readonly #timer = setInterval(() => this.#tick(), INTERVAL_MS).unref();
  readonly #waiting = new Set<{ since: number; resolve(): void; reject(error: Error): void }>();
  readonly #createdAt = performance.now();
  #log = EMPTY_LOG;
  /** What the last complete exchange saw. */
  #exchanged: { log: KeyLog; state: string } | undefined;
  #streamSettings = '';
  #runningSince: number | undefined;
  /** When the last exchange that succeeded began. */
  #confirmedAt = Number.NEGATIVE_INFINITY;
  #trouble = 'the broker is unreachable';
  #hasLogged = false;
  #onLearned = () => {};
  /** Resolves once it first knows the installation's keys. */
  readonly learned = new Promise<void>((resolve) => {
    this.#onLearned = resolve;
  });

  constructor(options: KeySyncOptions) {
    this.#options = options;
  }

  get hasLearned(): boolean {
    return this.#confirmedAt > Number.NEGATIVE_INFINITY;
  }

  /** Why it refuses requests, if it has yet to learn the keys or has long been unable to confirm them. */
  get trouble(): string | undefined {
    return performance.now() - this.#confirmedAt > WAIT_TIMEOUT_MS ? this.#refusal : undefined;
  }

  /** Undefined if the keys are current. Otherwise resolves once they are, or rejects with `Unavailable`. */
  whenCurrent(): Promise<void> | undefined {
    const since = performance.now();
    if (since - this.#confirmedAt <= MAX_AGE_MS) return undefined;
    return new Promise((resolve, reject) => this.#waiting.add({ since, resolve, reject }));
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  get #refusal(): string {
    return `the gateway cannot confirm the API keys: ${this.#trouble}`;
  }

  #tick(): void {
    const now = performance.now();
    const isOutage = now - Math.max(this.#confirmedAt, this.#createdAt) > WAIT_TIMEOUT_MS;
    if (isOutage && !this.#hasLogged) this.#options.log.warn({}, this.#refusal);
    this.#hasLogged = isOutage;
    // In a long outage each request gets one chance, so that they do not pile up.
    for (const waiter of this.#waiting) {
      if (now - waiter.since < (isOutage ? MAX_AGE_MS : WAIT_TIMEOUT_MS)) break;
      this.#waiting.delete(waiter);
      waiter.reject(new Unavailable(this.#refusal));
    }
    // A request to a node that has just died is never answered, so a slow exchange does not hold up the next.
    if (now - (this.#runningSince ?? Number.NEGATIVE_INFINITY) < MAX_AGE_MS) return;
    this.#runningSince = now;
    this.#exchange()
      .then(
        () => this.#confirm(this.#options.settings.failover ? now : Number.POSITIVE_INFINITY),
        (error) => (this.#trouble = messageOf(error)),
      )
      .finally(() => {
        if (this.#runningSince === now) this.#runningSince = undefined;
      });
  }

  #confirm(time: number): void {
    this.#confirmedAt = Math.max(this.#confirmedAt, time);
    this.#trouble = 'the broker does not answer';
    this.#onLearned();
    for (const waiter of this.#waiting) {
      if (waiter.since - time > MAX_AGE_MS) break;
      this.#waiting.delete(waiter);
      waiter.resolve();
    }
  }

  async #exchange(): Promise<void> {
    const { bus, settings } = this.#options;
    const [log, membership] = await Promise.all([
      readKeyLog(bus, this.#log),
      readRecord<Membership>(bus, registrySubject.membership),
    ]);
    this.#log = log;
    // A broker that has lost its data looks like a new one, until a service has shared what its store remembers.
    if (!membership) throw new Error(NO_SERVICE);
    const state = JSON.stringify([keysVersion(settings.data), membership.requiresKeys, membership.settings]);
    if (log.isOpen && log === this.#exchanged?.log && state === this.#exchanged.state) return;
    await this.#merge(log, membership);
    this.#exchanged = { log, state };
  }

  async #merge(log: KeyLog, { requiresKeys, settings: remembered }: Membership): Promise<void> {
    const { bus, cache, settings, joined, startsLocked } = this.#options;
    const { data, failover = false } = settings;
    const installation = await installationOf(bus, data, joined);
    if (!installation) throw new Error(NO_SERVICE);
    // A later exchange may have overtaken this one. The next then puts right the stage that this one records.
    this.#exchanged = undefined;
    const isOriginal = !failover || isAtStage(data, 'turning') || this.#options.isOriginal(log);
    const ours = withKeys(data, (keys) => {
      keys.merge({ ...contentOf(log), required: log.required || Boolean(requiresKeys) });
      if (failover && isOriginal) {
        const dropped = droppedFrom(log, keys.content());
        keys.merge(dropped);
        const ids = dropped.revoked.map(([id]) => id).filter((id) => !log.revoked.has(id));
        if (ids.length > 0) this.#options.log.warn({ ids }, 'revoking the shared API keys that this folder lacks');
      }
      return keys.content();
    });
    cache.reload();
    // The gateway that closed the log no longer reads it, and would miss every revocation if another opened it again.
    if (isKnownOff(log, data) && !isOriginal) {
      startSharingKeys(data, installation, 'left-over');
      throw new Error(turnedOff(this.#options.service));
    }
    // An open log without keys tells every gateway that none is required, so only one that knows this may open it.
    if (!log.isOpen && !ours.required && !hasLearnedKeys(data) && !isOriginal) {
      if (startsLocked) return;
      throw new Error(NOT_SHARED);
    }
    const turn = failover ? (isOriginal && !log.isOpen ? 'on' : undefined) : 'off';
    startSharingKeys(data, installation, turn ? 'turning' : 'sharing');
    const missing = missingFrom(log, ours);
    if (missing || log.isOpen !== failover) {
      await ensureKeysStream(bus, settings);
      await appendToKeyLog(bus, missing ?? { ...ours, keys: [], revoked: [] }, turn);
    }
    if (failover) startSharingKeys(data, installation);
    if (ours.required && !requiresKeys) await recordKeysRequired(bus);
    if (failover) return this.#applySettings(failoverSettings(bus, remembered, settings));
    if (log.isOpen) {
      // A command may have written just before the log closed, and has then reported success.
      const last = contentOf({ ...(await readKeyLog(bus, log)), isOpen: true });
      withKeys(data, (keys) => keys.merge(last));
      cache.reload();
    }
    stopSharingKeys(data);
    this.stop();
  }

  /** A stream that cannot have them yet, as while a node is down, still serves, so a failure is only logged. */
  #applySettings(settings: StreamSettings): void {
    const { bus, log } = this.#options;
    if (JSON.stringify(settings) === this.#streamSettings) return;
    this.#streamSettings = JSON.stringify(settings);
    bus.updateStream(keysStream(settings)).catch((error) => {
      this.#streamSettings = '';
      log.warn({ reason: messageOf(error) }, "the stream of API keys does not have the installation's settings");
    });
  }
}
