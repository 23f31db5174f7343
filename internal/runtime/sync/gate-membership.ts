// From when on a gate must approve. The gate and the services that wait for it compare an event's time with the same
// recorded time, so they agree on every event, in whatever order and however late they read it.
//
// A gate first joins with a provisional time, which makes the others hold events. Once the broker has that record, every
// later event is sure to be held, and the gate moves its time to that moment.
import { ignoresGatesOf, type ServiceDescription } from '../api/description.ts';
import { isGateOf } from '../api/gates.ts';
import type { Service } from '../api/service.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import {
  activeMembers,
  type GateTable,
  type Member,
  type Membership,
  memberNamed,
  withMember,
} from '../store/membership.ts';

export type GateEntries = Pick<Member, 'gates' | 'expects'>;

/** The gates among an application's own services. */
export type ExpectedGates = readonly { gate: string; type: string }[];

export const expectedGatesAmong = (services: readonly Pick<Service, 'name' | 'gates'>[]): ExpectedGates =>
  services.flatMap(({ name, gates = [] }) => gates.map(({ type }) => ({ gate: name, type })));

/** The entries of a service that started at that time. Those that it already has stay as they are. */
export function gateEntries(
  service: Service,
  expected: ExpectedGates,
  membership: Membership,
  { startedAt, hasUnsent }: { startedAt: number; hasUnsent: boolean },
): GateEntries {
  const known = memberNamed(membership, service.name);
  const current = known?.retired ? undefined : known;
  const isNewInstallation = Object.keys(membership.members).length === 0;
  const expects = expected.map(
    ({ gate, type }) =>
      current?.expects?.find((it) => it.gate === gate && it.type === type) ?? {
        gate,
        type,
        since: isNewInstallation ? 0 : startedAt,
      },
  );
  // Events have been held for a new service since it was first expected, so it starts from there. A service that has run
  // before may have read some of those without answering.
  const expectedByOthers = known ? [] : activeMembers(membership).flatMap(([, member]) => member.expects ?? []);
  const awaited = isNewInstallation ? expects : expectedByOthers;
  const gates = (service.gates ?? []).map(({ type }) => {
    const times = awaited.filter((it) => it.gate === service.name && it.type === type).map(({ since }) => since);
    const first =
      times.length > 0 ? { type, since: Math.min(...times) } : { type, since: startedAt, provisional: true };
    return current?.gates?.find((it) => it.type === type) ?? first;
  });
  // A veto that is still in the outbox must be read before the gate is known to be gone.
  if (hasUnsent) gates.push(...(current?.gates ?? []).filter(({ type }) => !isGateOf(service, type)));
  return { ...(gates.length > 0 && { gates }), ...(expects.length > 0 && { expects }) };
}

/** Whether the service declares a gate that the membership lacks. */
export function isNewGate(service: Service, membership: Membership): boolean {
  const ours = memberNamed(membership, service.name);
  const known = ours?.retired ? undefined : ours?.gates;
  return service.gates?.some(({ type }) => !known?.some((gate) => gate.type === type)) ?? false;
}

/**
 * Moves the service's provisional gates, and their handlers' starting points, to the next millisecond, and saves that.
 * The broker must have those gates already, so that every later event is held for them. Gives nothing if there are none.
 */
export function settleGates(
  { service, store, clock }: Dependencies,
  before: Membership,
): { membership: Membership; since: number } | undefined {
  const ours = memberNamed(before, service.name);
  if (!ours?.gates?.some(({ provisional }) => provisional)) return undefined;
  const since = clock.now() + 1;
  const gates = ours.gates.map((gate) => (gate.provisional ? { type: gate.type, since } : gate));
  const membership = withMember(before, service.name, { ...ours, gates, revision: ours.revision + 1 });
  store.db.write(() => {
    for (const { type, since: earlier, provisional } of ours.gates ?? []) {
      if (provisional && store.startingPoints.since(type) === earlier) store.startingPoints.move(type, since);
    }
    store.metadata.set('membership', membership);
  });
  return { membership, since };
}

export function isSameGateTable(one: GateTable, other: GateTable): boolean {
  const text = (table: GateTable) => JSON.stringify([...table].map(([type, gates]) => [type, ...gates]));
  return text(one) === text(other);
}

/**
 * Throws while a gate and a service that would ignore it are about to run together. Whichever came last waits, and tries
 * again, as the other may be restarting with new code at this moment.
 */
export function assertNoneIgnored(own: ServiceDescription, readers: ServiceDescription[], table: GateTable): void {
  const advice = 'Start it with a version of Quadrille and of that event which have gates';
  for (const type of own.gates ?? []) {
    const reader = readers.find((other) => other.name !== own.name && ignoresGatesOf(type, other));
    if (reader)
      throw new Error(
        `it cannot be a gate yet, as ${reader.name} would act on ${type} without waiting. ${advice}, or retire it`,
      );
  }
  for (const [type, gates] of table) {
    const others = [...gates.keys()].filter((gate) => gate !== own.name).join(' and ');
    if (others && ignoresGatesOf(type, own))
      throw new Error(`it would act on ${type} without waiting for ${others}. ${advice}, or retire the gate`);
  }
}

/**
 * Throws while a gate that the service must wait for is known only from its description. A gate is in the membership for
 * as long as it is described as one, so the broker has lost that entry. The gate brings it back, as does any store with it.
 */
export function assertNoneLost(own: ServiceDescription, services: ServiceDescription[], membership: Membership): void {
  const awaited = own.handlers.filter(({ answers }) => answers).map(({ trigger }) => trigger);
  for (const { name, gates = [] } of services) {
    const member = memberNamed(membership, name);
    const lost = gates.find((type) => awaited.includes(type) && !member?.gates?.some((gate) => gate.type === type));
    if (lost && !member?.retired)
      throw new Error(`the broker has lost since when ${name} must approve ${lost}. Start ${name}, or retire it`);
  }
}
