import { Rejection } from '../../api/errors.ts';
import type { HeldRow, Verdict } from '../../store/held-events.ts';
import type { Dependencies } from '../dependencies.ts';
import type { AckHandle } from '../tasks.ts';
import type { Gatekeeper } from './gatekeeper.ts';

/** A rejection makes a dead letter of the event. */
export type Decision = Verdict | Rejection;

/** What the releaser needs of the dispatcher. */
interface Outlet {
  /** The subscription whose window an event on this subject counts toward. */
  windowOf(subject: string): { window: number };
  release(row: HeldRow, decision: Decision, ackHandle: AckHandle, deliveries: number): void;
}

interface Release {
  row: HeldRow;
  decision: Decision;
  deliveries: number;
}

/** The releases of one subscription, so that a slow handler holds up no other. */
interface Group {
  window: number;
  ready: Release[];
  /** Taken from `ready` in reverse, so that the oldest is cheap to remove. */
  next: Release[];
  running: number;
  finished: number;
}

const SCAN_PAGE = 500;

/** Hands each held event to the dispatcher once it is decided and first in its queue, and retries it as a broker would. */
export class Releaser {
  readonly #deps: Pick<Dependencies, 'store' | 'clock'>;
  readonly #gatekeeper: Gatekeeper;
  readonly #outlet: Outlet;
  readonly #groups = new Map<object, Group>();
  /** The queues whose first event is being released. */
  readonly #busy = new Set<string>();
  /** Where the scan of all held events has come to, while there is one. */
  #scanned: number | undefined;
  #expiredBefore = Number.NEGATIVE_INFINITY;
  #stopped = false;

  constructor(deps: Pick<Dependencies, 'store' | 'clock'>, gatekeeper: Gatekeeper, outlet: Outlet) {
    this.#deps = deps;
    this.#gatekeeper = gatekeeper;
    this.#outlet = outlet;
  }

  get isIdle(): boolean {
    return this.#busy.size === 0 && this.#scanned === undefined;
  }

  /** Call outside a transaction, after something that may have decided the queue's first event. */
  examine(queue: string): void {
    const row = this.#stopped || this.#busy.has(queue) ? undefined : this.#deps.store.held.head(queue);
    const decision = row && (this.#gatekeeper.decide(row) ?? this.#expiry(row));
    if (!row || !decision) return;
    this.#busy.add(queue);
    this.#enqueue({ row, decision, deliveries: 1 });
  }

  /** Examines every queue, a page at a time. */
  examineAll(): void {
    if (this.#scanned === undefined) this.#deps.clock.soon(() => this.#scan());
    this.#scanned = 0;
  }

  /** Call after pruning. */
  examineExpired(): void {
    const { held } = this.#deps.store;
    if (!held.mayHold || this.#expiredBefore === held.expiredBefore) return;
    this.#expiredBefore = held.expiredBefore;
    if ((held.oldest?.time ?? Number.POSITIVE_INFINITY) < held.expiredBefore) this.examineAll();
  }

  stop(): void {
    this.#stopped = true;
  }

  /** An event expires only after every gate has read it, so no outage ends a wait. */
  #expiry(row: HeldRow): Rejection | undefined {
    if (!this.#gatekeeper.hasReadAnswers || row.time >= this.#deps.store.held.expiredBefore) return undefined;
    const gates = this.#gatekeeper.missingGates(row).join(' and ');
    return new Rejection(`${gates} read this event, and did not approve or veto it within the retention`);
  }

  #scan(): void {
    const rows = this.#stopped ? [] : this.#deps.store.held.after(this.#scanned ?? 0, SCAN_PAGE);
    this.#scanned = rows.at(-1)?.seq;
    for (const { queue } of rows) this.examine(queue);
    if (this.#scanned !== undefined) this.#deps.clock.soon(() => this.#scan());
  }

  #enqueue(release: Release): void {
    const subscription = this.#outlet.windowOf(release.row.subject);
    const group = this.#groups.get(subscription) ?? {
      window: subscription.window,
      ready: [],
      next: [],
      running: 0,
      finished: 0,
    };
    this.#groups.set(subscription, group);
    group.ready.push(release);
    this.#advance(group);
  }

  #advance(group: Group): void {
    while (!this.#stopped && group.running < group.window) {
      if (group.next.length === 0) group.next = group.ready.splice(0).reverse();
      const release = group.next.pop();
      if (!release) return;
      group.running++;
      this.#outlet.release(release.row, release.decision, this.#ackHandle(group, release), release.deliveries);
    }
  }

  #ackHandle(group: Group, release: Release): AckHandle {
    const { clock } = this.#deps;
    const { queue, seq } = release.row;
    const leave = () => {
      group.running--;
      clock.soon(() => this.#advance(group));
    };
    return {
      // If the culprit is not among the first of these, the backlog has at least shrunk by the next start.
      inFlightAtCrash: seq <= this.#deps.store.held.lastAtStart && group.finished < group.window,
      stale: false,
      working() {},
      done: () => {
        leave();
        group.finished++;
        this.#busy.delete(queue);
        this.examine(queue);
      },
      retry: (delay) => {
        leave();
        clock.after(delay, () => this.#enqueue({ ...release, deliveries: release.deliveries + 1 }));
      },
    };
  }
}
