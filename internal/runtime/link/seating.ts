import type { ConsumerDefinition } from '../../../streams/topology.ts';
import type { Bus, ConsumerState, StreamState } from '../bus/bus.ts';
import type { Position } from '../store/notes.ts';
import type { Session } from './session.ts';

/** Allows for clocks that differ between brokers, or between a broker and us. In microseconds. */
const STAMP_MARGIN = 10_000_000;
/** Longer than a cluster takes to elect a consumer's leader. */
const ELECTION = 12_000;
const LOOK_AGAIN = 250;

/** A position that knows only a time. */
export const before = (stamp: number): Position => ({ seq: 0, stamp: Math.max(0, stamp - STAMP_MARGIN) });

/**
 * Keeps the consumer if it will deliver everything past our position, and otherwise makes it again. Gives the position
 * as it now stands, the consumer's state, and how far the consumer that was found had `passed`.
 */
export async function seat(
  bus: Bus,
  session: Session,
  wanted: ConsumerDefinition,
  stream: StreamState,
  ours: Position,
) {
  const look = () => session.guard(bus.consumer(wanted.stream, wanted.name));
  const remove = () => session.guard(bus.deleteConsumer(wanted.stream, wanted.name));
  const stands = async ({ seq, stamp }: Position) =>
    seq === 0 || (await session.guard(bus.read(wanted.stream, seq)))?.stamp === stamp;

  async function agrees({ ackWait, maxDeliver, unacked, deliveredSeq }: ConsumerState, { seq }: Position) {
    if (ackWait !== wanted.ackWait || maxDeliver !== wanted.maxDeliver) return false;
    if (unacked > 0 || deliveredSeq > stream.lastSeq || deliveredSeq < seq) return false;
    const next = await session.guard(bus.read(wanted.stream, seq + 1, wanted.subject));
    return next === undefined || next.seq > deliveredSeq;
  }

  /** In a cluster a consumer can be left without a leader for minutes, where a new one would get its leader. */
  async function awaitLeader(): Promise<ConsumerState | undefined> {
    let overdue = false;
    session.sleep(ELECTION).then(() => (overdue = true), session.fail);
    while (!overdue) {
      await session.sleep(LOOK_AGAIN);
      const state = await look().catch(() => null);
      if (state !== null) return state;
    }
    await remove();
    return undefined;
  }

  const position = (await stands(ours)) ? ours : before(ours.stamp);
  const found = await look().catch(awaitLeader);
  const passed = found?.deliveredSeq ?? 0;
  if (found && (await agrees(found, position))) return { position, state: found, passed };

  if (found) await remove();
  const start = position.seq ? { seq: position.seq + 1 } : { time: Math.floor(position.stamp / 1000) };
  await session.guard(bus.createConsumer(wanted, start));
  const made = await look();
  // Had the stream been replaced meanwhile, the new consumer would skip all that has our old numbers.
  if (!made || !(await stands(position))) throw new Error(`${wanted.stream} changed while ${wanted.name} was made`);
  return { position, state: { ...made, deliveries: 0 }, passed };
}
