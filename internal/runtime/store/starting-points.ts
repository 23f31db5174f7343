import { intersection, overlap } from '../../../streams/declaring.ts';
import { covers } from '../../../streams/topology.ts';
import { hasSideEffects, type Listener } from '../api/handlers.ts';
import type { Service } from '../api/service.ts';
import type { Metadata, StartingPoint } from './metadata.ts';

/**
 * From when on each subject is the service's business. A point is fixed when a handler first hears the subject, and
 * lasts for as long as some handler does, so replacing or widening a handler loses no event that was waiting for it.
 */
export class StartingPoints {
  readonly openedAt: number;
  readonly #metadata: Metadata;
  readonly #service: Service;
  readonly #listeners: Listener[];
  #points: StartingPoint[] = [];

  /** Inside a transaction. */
  constructor(metadata: Metadata, service: Service, now: number) {
    this.#metadata = metadata;
    this.#service = service;
    this.#listeners = service.handlers.filter((handler) => 'event' in handler);
    this.openedAt = now;
    const earlier = metadata.get('startingPoints') ?? this.#ofFormat1();
    this.#fix(earlier ?? [], { hasRun: earlier !== undefined });
  }

  /** The earliest that matters to a subject or a pattern. */
  since(subject: string): number {
    const times = this.#points.filter((point) => overlap(point.subject, subject)).map(({ since }) => since);
    return times.length > 0 ? Math.min(...times) : 0;
  }

  /** A point that lies ahead means that the clock has been set back, and then it must turn nothing away. */
  excludes(subject: string, time: number, now: number): boolean {
    if (this.#points.every(({ since }) => time >= since)) return false;
    const points = this.#points.filter((point) => covers(point.subject, subject));
    return points.length > 0 && points.every(({ since }) => time < since && since <= now);
  }

  /** Whether the subject was already heard when the inbox forgot up to that time. */
  predates(subject: string, forgotten: number): boolean {
    return this.#points.some((point) => covers(point.subject, subject) && point.forgotten !== forgotten);
  }

  /** Inside a transaction, for a new store that takes the place of a lost one: its service has run before. */
  succeedAnotherStore(): void {
    this.#fix([], { hasRun: true });
  }

  /** Inside a transaction, for a service that has just become a gate of this type. */
  move(type: string, since: number): void {
    const others = this.#points.filter(({ subject }) => subject !== type);
    this.#points = [...others, { subject: type, since, forgotten: this.#metadata.get('forgotten') }];
    this.#metadata.set('startingPoints', this.#points);
  }

  #fix(earlier: StartingPoint[], { hasRun }: { hasRun: boolean }): void {
    this.#points = this.#listeners.flatMap((handler) => {
      const { type } = handler.event;
      const kept = earlier
        .filter(({ subject }) => overlap(subject, type))
        .map((point) => ({ ...point, subject: intersection(point.subject, type) }));
      if (kept.some(({ subject }) => subject === type)) return kept;
      const from = handler.startFrom ?? (hasRun && hasSideEffects(handler) ? 'now' : this.#service.startFrom);
      return [
        ...kept,
        { subject: type, since: from === 'now' ? this.openedAt : 0, forgotten: this.#metadata.get('forgotten') },
      ];
    });
    this.#metadata.set('startingPoints', this.#points);
  }

  /** Such a store has one point for all subjects in which it has a position. What its inbox had forgotten had expired. */
  #ofFormat1(): StartingPoint[] | undefined {
    const identity = this.#metadata.get('identity');
    if (!identity) return undefined;
    const since = Math.max(identity.since ?? 0, (this.#metadata.get('forgotten') ?? -1) + 1);
    const heard = this.#metadata.named('position ');
    return (heard.length > 0 ? heard : this.#listeners.map(({ event }) => event.type)).map((subject) => ({
      subject,
      since,
    }));
  }
}
