import type { Envelope } from '../../streams/envelope.ts';
import type { Story } from '../runtime/operations.ts';

/** Events in order of time, except that none comes before its cause, or before an earlier one from the same service. */
export function causalOrder(stories: Story[]): Envelope[] {
  const entries = stories.flatMap(({ events }) =>
    events.map(({ event }, i) => ({ event, previous: events[i - 1]?.event })),
  );
  const unplaced = new Map(entries.map((entry) => [entry.event.id, entry]));
  const ordered: Envelope[] = [];
  const place = (id: string | undefined) => {
    const entry = id === undefined ? undefined : unplaced.get(id);
    if (!entry) return;
    unplaced.delete(entry.event.id);
    place(entry.previous?.id);
    place(entry.event.causationid);
    ordered.push(entry.event);
  };
  for (const { event } of entries.sort((a, b) => Date.parse(a.event.time) - Date.parse(b.event.time))) place(event.id);
  return ordered;
}
