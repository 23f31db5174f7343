// What the copies of a service say of themselves, in a stream that the broker keeps only in memory.
import { COPIES, copiesStream, copySubject, type StreamSettings } from '../../../streams/topology.ts';
import type { Bus } from '../bus/bus.ts';
import type { Position } from './entry.ts';

export const REPORT_EVERY_MS = 1000;
/** A copy whose record is older than this has stopped, or is cut off. */
const SILENT_AFTER_MS = 5000;

export interface CopyRecord {
  service: string;
  id: string;
  machine: string;
  pid: number;
  /** The path of its store on that machine. */
  store: string;
  version: string;
  /** Only a `standby` can take over. A `blocked` copy has a `reason`. */
  role: 'active' | 'standby' | 'loading' | 'blocked' | 'stopped';
  reason?: string | undefined;
  /** How many entries of the changelog it has yet to apply, and for how long it has had some. */
  lag: { entries: number; ms: number };
  /** Where its store is. Absent if it has none, or one that has not been replicated. */
  position?: Position | undefined;
  /** Whether its store has all the work of that term, because it was the active copy. */
  wasActive: boolean;
}

export interface KnownCopy extends CopyRecord {
  /** When the broker stored the record. */
  time: number;
}

export const isLive = ({ role, time }: KnownCopy, now: number): boolean =>
  role !== 'stopped' && now - time < SILENT_AFTER_MS;

/** Every copy that has run lately, of one service or of all. Gives none if failover is not in use. */
export async function readCopies(bus: Bus, service = '*'): Promise<KnownCopy[]> {
  const copies = new Map<string, KnownCopy>();
  const next = (seq: number) => bus.read(COPIES, seq, copySubject.record(service, '*'));
  // A record that is replaced meanwhile comes up again, so the count of reads is limited.
  for (
    let [stored, reads] = [await next(1), 0];
    stored && reads++ <= 3 * copies.size;
    stored = await next(stored.seq + 1)
  ) {
    copies.set(stored.subject, { ...JSON.parse(stored.body), time: Math.floor(stored.stamp / 1000) });
  }
  return [...copies.values()];
}

export async function ensureCopiesStream(bus: Bus, settings: StreamSettings): Promise<void> {
  if (await bus.stream(COPIES)) await bus.updateStream(copiesStream(settings));
  else await bus.createStream(copiesStream(settings));
}

export const writeCopy = (bus: Bus, record: CopyRecord): Promise<number> =>
  bus.publish([{ subject: copySubject.record(record.service, record.id), body: JSON.stringify(record) }]);

export const forgetCopy = (bus: Bus, { service, id }: CopyRecord): Promise<void> =>
  bus.purge(COPIES, { subject: copySubject.record(service, id) });

/**
 * The *witness* is a position up to which the active copy has found the changelog complete. The broker acknowledges an
 * entry before it syncs it, so a power cut can take the newest ones without trace. But that takes the witness too.
 */
export async function readWitness(bus: Bus, service: string): Promise<Position | undefined> {
  const stored = await bus.readLast(COPIES, copySubject.witness(service));
  return stored && JSON.parse(stored.body);
}

export const writeWitness = (bus: Bus, service: string, position: Position): Promise<number> =>
  bus.publish([{ subject: copySubject.witness(service), body: JSON.stringify(position) }]);
