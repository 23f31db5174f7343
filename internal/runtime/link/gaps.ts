import type { StreamState } from '../bus/bus.ts';
import type { Workplace } from '../work/workplace.ts';
import type { Feed } from './feed.ts';

/** Leaves a dead letter if the stream has dropped, for their age, events that the service had not read. */
export function reportGap({ store, clock, log }: Workplace, stream: string, state: StreamState): void {
  const last = store.notes.get(`caught up ${stream}`);
  const now = clock.now();
  if (!last || state.firstSeq <= last.seq + 1 || now - last.time < state.retention) return;
  const [from, to] = [last.time, now - state.retention].map((time) => new Date(time).toISOString());
  const missed = { stream, events: state.firstSeq - last.seq - 1, from, to };
  const reason =
    `gap: the service was away for longer than the retention of ${stream}, and has missed whatever it needed among ` +
    `${missed.events} events from ${from} to ${to}. Check what began then, and drop this notice.`;
  store.db.write(() => {
    const id = clock.newId();
    const payload = Buffer.from(JSON.stringify(missed));
    store.deadLetters.add({
      id,
      eventId: id,
      eventTime: now,
      key: '',
      trigger: 'gap',
      subject: 'gap',
      reason,
      attempts: 0,
      time: now,
      payload,
    });
    store.notes.set(`caught up ${stream}`, { seq: state.firstSeq - 1, time: now });
  });
  log.error(missed, reason);
}

/** Something else has watched the consumers, so whatever has expired meanwhile was of no interest. */
export function excuseGap({ store, clock }: Workplace, stream: string, { firstSeq, retention }: StreamState): void {
  const last = store.notes.get(`caught up ${stream}`);
  if (!last || firstSeq <= last.seq + 1) return;
  store.db.write(() => store.notes.set(`caught up ${stream}`, { seq: firstSeq - 1, time: clock.now() - retention }));
}

/** Inside a transaction: notes how far all of a stream's feeds have come, and gives the time up to which they have. */
export function noteProgress({ store, clock }: Workplace, stream: string, state: StreamState, feeds: Feed[]): number {
  const last = store.notes.get(`caught up ${stream}`);
  // The position of a quiet subject is as old as its last message, which says nothing against the last note.
  const lagging = feeds.filter((feed) => !feed.drained).map(({ position }) => position);
  const seq = Math.min(state.lastSeq, ...lagging.map(({ seq }) => Math.max(seq, last?.seq ?? 0)));
  const time = Math.min(clock.now(), ...lagging.map(({ stamp }) => Math.max(stamp / 1000, last?.time ?? 0)));
  if (seq !== last?.seq && seq >= state.firstSeq - 1) store.notes.set(`caught up ${stream}`, { seq, time });
  return time;
}
