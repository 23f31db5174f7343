import type { ConsumerDefinition } from '../../../streams/topology.ts';
import type { Bus, StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Position } from '../store/metadata.ts';
import { brokerConsumer, NO_LEADER } from './broker-consumer.ts';
import { isIntact, lastBeforeUnread, locate, positionAt, START } from './positions.ts';

/**
 * Keeps the consumer if it will deliver everything past our position in each subject, and otherwise makes it again.
 * Gives one position for all of them, the consumer's state, and how far the consumer that was found had `passed`.
 */
export async function reconcileConsumer(
  bus: Bus,
  session: Session,
  wanted: ConsumerDefinition,
  state: StreamState,
  positionIn: (subject: string) => Position,
) {
  const { stream, name, subjects } = wanted;
  const consumer = brokerConsumer(bus, session, wanted, state);
  const last = await session.guard(positionAt(bus, stream, state.lastSeq));
  const { position, least, most } = await session.guard(resumeFrom(bus, wanted, state, last, positionIn));
  const answer = await consumer.find();
  const found = answer === NO_LEADER ? undefined : answer;
  const passed = found?.deliveredSeq ?? 0;
  const agrees =
    found?.ackWait === wanted.ackWait &&
    found.maxDeliver === wanted.maxDeliver &&
    found.subjects.toSorted().join() === subjects.toSorted().join() &&
    found.unacked === 0 &&
    // A frozen copy's open request would take the next messages.
    !found.waiting &&
    consumer.isWellLed(found) &&
    passed >= least &&
    passed <= most;
  if (answer && !agrees) await consumer.remove();
  const made = agrees ? found : await consumer.create(position.seq + 1);
  // Had the stream been replaced meanwhile, the consumer would skip all that has our old numbers.
  if (!made || (last && !(await session.guard(isIntact(bus, stream, last))))) {
    throw new Error(`${stream} changed while ${name} was made`);
  }
  return { position, state: agrees ? made : { ...made, deliveries: 0 }, passed };
}

/** Everything up to `least` has been read, and nothing after that up to `most` is on these subjects and unread. */
async function resumeFrom(
  bus: Bus,
  { stream, subjects }: ConsumerDefinition,
  state: StreamState,
  last: Position | undefined,
  positionIn: (subject: string) => Position,
) {
  const located = new Map<string, Promise<number>>();
  const read = await Promise.all(
    subjects.map(async (subject): Promise<[string, number]> => {
      const position = positionIn(subject);
      const place = located.get(JSON.stringify(position)) ?? locate(bus, stream, state, position);
      located.set(JSON.stringify(position), place);
      return [subject, await place];
    }),
  );
  const least = Math.min(...read.map(([, seq]) => seq));
  const most = await lastBeforeUnread(bus, stream, state.lastSeq, read);
  const position =
    most === last?.seq ? last : ((await positionAt(bus, stream, most)) ?? (await positionAt(bus, stream, least)));
  return { position: position ?? START, least, most };
}
