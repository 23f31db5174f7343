// The broker's copy of the API keys under failover: a stream of additions and revocations, which merge in any order.
import { z } from 'zod';
import { eventStream, type StreamDefinition, type StreamSettings } from '../../../streams/topology.ts';
import { attempt } from '../../runtime/api/schema-input.ts';
import type { Bus, Stored } from '../../runtime/bus/bus.ts';
import type { KeyChanges, StoredKey } from './keys.ts';

export const KEYS_STREAM = 'QUADRILLE_KEYS';
export const KEYS_SUBJECT = 'quadrille_keys.log';

const MAX_STREAM_BYTES = 16 * 1024 * 1024;
const CHANGES_IN_ENTRY = 100;

export const keysStream = ({ replicas, maxBytes }: StreamSettings): StreamDefinition =>
  eventStream(KEYS_STREAM, { replicas, maxBytes: maxBytes && Math.min(maxBytes, MAX_STREAM_BYTES) });

const id = z.string().regex(/^qk_\w+$/);
const time = z.iso.datetime();
const entry = z.object({
  required: z.boolean(),
  keys: z.array(z.object({ id, hash: z.string(), ownerId: z.string().nullable(), created: time })),
  revoked: z.array(z.tuple([id, time])),
  /** Only an entry that turns failover on or off has this, so that no other can do so by coming late. */
  closed: z.boolean().optional(),
});

/** All that the stream holds. */
export interface KeyLog {
  readonly required: boolean;
  readonly keys: ReadonlyMap<string, StoredKey>;
  /** When each was revoked, by its id. */
  readonly revoked: ReadonlyMap<string, string>;
  /** Whether gateways read it. They do not before its first entry, or once failover has been turned off. */
  readonly isOpen: boolean;
  readonly last?: Stored;
  /** Changes if the stream loses entries before the last. */
  readonly extent?: string;
}

export const EMPTY_LOG: KeyLog = { required: false, keys: new Map(), revoked: new Map(), isOpen: false };

export const isTurnedOff = ({ last, isOpen }: KeyLog): boolean => last !== undefined && !isOpen;

const isSame = (one: Stored | undefined, other: Stored | undefined) =>
  one?.seq === other?.seq && one?.stamp === other?.stamp;

/** Reads on from `known`, or from the start if the broker has lost any of that. Gives `known` itself if nothing is new. */
export async function readKeyLog(bus: Bus, known = EMPTY_LOG): Promise<KeyLog> {
  const [state, last] = await Promise.all([bus.stream(KEYS_STREAM), bus.readLast(KEYS_STREAM, KEYS_SUBJECT)]);
  if (!state || !last) return EMPTY_LOG;
  const extent = `${state.firstSeq} ${state.missing}`;
  const from = extent === known.extent ? known.last : undefined;
  if (isSame(from, last)) return known;
  const start = from && isSame(from, await bus.read(KEYS_STREAM, from.seq)) ? known : EMPTY_LOG;
  const log = { ...start, keys: new Map(start.keys), revoked: new Map(start.revoked), last, extent };
  let closed = isTurnedOff(start);
  for (let seq = start.last?.seq ?? 0; seq < last.seq; ) {
    const stored = await bus.read(KEYS_STREAM, seq + 1, KEYS_SUBJECT);
    if (!stored) throw new Error(`${KEYS_STREAM} has lost entries while it was being read`);
    seq = stored.seq;
    const read = attempt(() => entry.parse(JSON.parse(stored.body)))?.value;
    if (!read) continue;
    log.required ||= read.required;
    closed = read.closed ?? closed;
    log.isOpen = !closed;
    for (const key of read.keys) if (!log.keys.has(key.id)) log.keys.set(key.id, key);
    for (const [id, time] of read.revoked) if (!log.revoked.has(id)) log.revoked.set(id, time);
  }
  return log;
}

/** A closed log gives no keys, as it hears of no revocation or restore while failover is off. */
export const contentOf = ({ required, keys, revoked, isOpen }: KeyLog): KeyChanges => ({
  required,
  keys: isOpen ? [...keys.values()] : [],
  revoked: [...revoked],
});

/** Those of the changes that the log lacks, or undefined if it has them all. */
export function missingFrom(log: KeyLog, { required, keys, revoked }: KeyChanges): KeyChanges | undefined {
  const missing = {
    required,
    keys: keys.filter(({ id }) => !log.keys.has(id)),
    revoked: revoked.filter(([id]) => !log.revoked.has(id)),
  };
  return missing.keys.length + missing.revoked.length > 0 || (required && !log.required) ? missing : undefined;
}

/**
 * For whoever opens the log with `ours`: revokes the keys that were lost or undone while it was closed. Neither the log
 * nor an old gateway's folder can then bring them back.
 */
export function droppedFrom(log: KeyLog, ours: KeyChanges): KeyChanges {
  const kept = new Set(ours.keys.map(({ id }) => id));
  const dropped = log.isOpen ? [] : [...log.keys.keys()].filter((id) => !kept.has(id));
  return { required: log.required, keys: [], revoked: dropped.map((id) => [id, new Date().toISOString()]) };
}

/**
 * Writes one entry at least. Revocations go first, and `turn` takes effect last, so that no reader sees a revoked key as
 * valid.
 */
export async function appendToKeyLog(bus: Bus, { required, keys, revoked }: KeyChanges, turn?: 'on' | 'off') {
  const [revocations, additions] = [[...revoked], [...keys]];
  do {
    const some = revocations.splice(0, CHANGES_IN_ENTRY);
    const added = additions.splice(0, CHANGES_IN_ENTRY - some.length);
    const isLast = revocations.length + additions.length === 0;
    const body = { required, revoked: some, keys: added, ...(turn && isLast && { closed: turn === 'off' }) };
    await bus.publish([{ subject: KEYS_SUBJECT, body: JSON.stringify(body satisfies z.infer<typeof entry>) }]);
  } while (revocations.length + additions.length > 0);
}
