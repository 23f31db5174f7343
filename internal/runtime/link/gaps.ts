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

/** Inside a transaction: notes how far all of a stream's feeds have come, for `reportGap` to compare. */
export function noteProgress({ store, clock }: Workplace, stream: string, state: StreamState, feeds: Feed[]): void {
  const lagging = feeds.filter((feed) => !feed.drained).map(({ position }) => position);
  const seq = Math.min(state.lastSeq, ...lagging.map((position) => position.seq));
  const time = Math.min(clock.now(), ...lagging.map((position) => position.stamp / 1000));
  const last = store.notes.get(`caught up ${stream}`);
  if (seq !== last?.seq && seq >= state.firstSeq - 1) store.notes.set(`caught up ${stream}`, { seq, time });
}
