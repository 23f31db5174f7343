// Which services make up an installation, and its settings. The broker and every store hold a copy, and any two copies
// merge into the same result, so the record survives as long as one of them does.
import { DEFAULT_RETENTION, type StreamSettings } from '../../../streams/topology.ts';

export interface Member {
  storeId: string;
  /** Grows when a service joins again after it was retired. */
  generation: number;
  retired?: boolean;
  /** When it was retired, and the types of event that it emitted. Absent if that was before format 3. */
  left?: { at: number; emits: string[] };
  /** Grows when the streams or the gates below change. */
  revision: number;
  reads: string[];
  writes: string[];
  /** The events that it must approve, each from a time on. */
  gates?: { type: string; since: number; provisional?: boolean }[];
  /** The gates that its application declares. Events wait for one of these even before it has first run. */
  expects?: { gate: string; type: string; since: number }[];
  /** The furthest that its store is known to have come since it was last restored. */
  restoredAt: number;
  epoch: number;
}

export interface Membership {
  settings: StreamSettings & { revision: number };
  members: Record<string, Member>;
  /** Under failover: an API key has been made, so a gateway that finds none must not be open. It is never unset. */
  requiresKeys?: true;
}

export const NO_MEMBERSHIP: Membership = { settings: { revision: 0 }, members: {} };

export const retentionOf = ({ settings }: Membership): number => settings.retention ?? DEFAULT_RETENTION;

export const memberNamed = ({ members }: Membership, name: string): Member | undefined =>
  Object.hasOwn(members, name) ? members[name] : undefined;

/** Whether the member's store is known to have come further than this copy of it has. */
export const isAhead = (member: Member, copy: Partial<Pick<Member, 'storeId' | 'restoredAt' | 'epoch'>>): boolean =>
  member.storeId === copy.storeId && member.restoredAt === (copy.restoredAt ?? 0) && member.epoch > (copy.epoch ?? 0);

/** Those that have not been retired. */
export const activeMembers = ({ members }: Membership): [name: string, member: Member][] =>
  Object.entries(members).filter(([, { retired }]) => !retired);

/** For each type of event, its gates, with the time from which on each must approve. */
export type GateTable = ReadonlyMap<string, ReadonlyMap<string, number>>;

export function gateTableOf(membership: Membership): GateTable {
  const table = new Map<string, Map<string, number>>();
  for (const [name, { gates = [], expects = [] }] of activeMembers(membership)) {
    const awaited = expects.filter(({ gate }) => !memberNamed(membership, gate));
    for (const { gate, type, since } of [...gates.map((own) => ({ ...own, gate: name })), ...awaited]) {
      const ofType = table.get(type) ?? new Map<string, number>();
      table.set(type, ofType.set(gate, Math.min(since, ofType.get(gate) ?? since)));
    }
  }
  return table;
}

/** The part of a member that its `revision` numbers. */
export const declaredBy = ({ reads, writes, gates, expects }: Member): string =>
  `${reads} ${writes}${gates || expects ? JSON.stringify([gates, expects]) : ''}`;

export const withMember = (membership: Membership, name: string, member: Member): Membership =>
  merge(membership, { ...NO_MEMBERSHIP, members: { [name]: member } });

export function merge(one: Membership, other: Membership): Membership {
  const members = new Map(Object.entries(one.members));
  for (const [name, member] of Object.entries(other.members)) {
    members.set(name, mergeMember(members.get(name) ?? member, member));
  }
  const settings = greater(one.settings, other.settings, ({ revision, retention, replicas, maxBytes }) =>
    [revision, retention, replicas, maxBytes].map((value) => value ?? 0),
  );
  const sorted = Object.fromEntries([...members].sort(([a], [b]) => (a < b ? -1 : 1)));
  return { settings, members: sorted, ...((one.requiresKeys || other.requiresKeys) && { requiresKeys: true }) };
}

function mergeMember(one: Member, other: Member): Member {
  const standing = (it: Member) => [it.generation, Number(it.retired ?? false)];
  if (`${standing(one)}` !== `${standing(other)}`) return greater(one, other, standing);
  // Store ids sort by time. The newer store was made because the older had gone missing.
  if (one.storeId !== other.storeId) return one.storeId < other.storeId ? one : other;
  const { restoredAt, epoch } = greater(one, other, (it) => [it.restoredAt, it.epoch]);
  return { ...greater(one, other, (it) => [it.revision, declaredBy(it)]), restoredAt, epoch };
}

function greater<T>(one: T, other: T, rank: (it: T) => (number | string)[]): T {
  const [ours, theirs] = [rank(one), rank(other)];
  const i = ours.findIndex((value, i) => value !== theirs[i]);
  return (theirs[i] ?? 0) > (ours[i] ?? 0) ? other : one;
}

/** Epochs change all the time, and are not worth telling the broker by themselves. */
export function differsBeyondEpochs(one: Membership, other: Membership): boolean {
  const text = (it: Membership) => JSON.stringify(it, (field, value) => (field === 'epoch' ? 0 : value));
  return text(one) !== text(other);
}
