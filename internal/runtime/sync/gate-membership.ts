// From when on a gate must approve. The gate and the services that wait for it compare an event's time with the same
// recorded time, so they agree on every event, in whatever order and however late they read it.
//
// A gate first joins with a provisional time, which makes the others hold events. Once the broker has that record, every
// later event is sure to be held, and the gate moves its time to that moment.
import { ignoresGatesOf, type ServiceDescription } from '../api/description.ts';
import { isGateOf } from '../api/gates.ts';
import type { Service } from '../api/service.ts';
import { activeMembers, type GateTable, type Member, type Membership, memberNamed } from '../store/membership.ts';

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
