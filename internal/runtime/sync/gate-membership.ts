// From when on a gate must approve. The gate and the services that wait for it compare an event's time with the same
// recorded time, so they agree on every event, in whatever order and however late they read it.
//
// A gate first joins with a provisional time, which makes the others hold events. Once the broker has that record, every
// later event is sure to be held, and the gate moves its time to that moment.
import type { ServiceDescription } from '../api/description.ts';
import { UserError } from '../api/errors.ts';
import { hasSideEffects } from '../api/handlers.ts';
import type { Service } from '../api/service.ts';
import { activeMembers, type Member, type Membership, memberNamed } from '../store/membership.ts';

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
  startedAt: number,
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
  // Events have been held for a gate since it was first expected, so it starts from there.
  const awaited = isNewInstallation
    ? expects
    : activeMembers(membership).flatMap(([, member]) => (!known && member.expects) || []);
  const gates = (service.gates ?? []).map(({ type }) => {
    const times = awaited.filter((it) => it.gate === service.name && it.type === type).map(({ since }) => since);
    const first =
      times.length > 0 ? { type, since: Math.min(...times) } : { type, since: startedAt, provisional: true };
    return current?.gates?.find((it) => it.type === type) ?? first;
  });
  return { ...(gates.length > 0 && { gates }), ...(expects.length > 0 && { expects }) };
}

/** A service that last ran before gates existed would act on an event without waiting. */
export function refuseOlderReaders({ name, gates = [] }: Service, others: ServiceDescription[]): void {
  const older = others.find(
    ({ name: other, format = 1, handlers }) =>
      other !== name &&
      format < 3 &&
      handlers.some((handler) => hasSideEffects(handler) && gates.some(({ type }) => type === handler.trigger)),
  );
  if (!older) return;
  throw new UserError(
    `${name} cannot be a gate yet: ${older.name} last ran on an older version of Quadrille, and would not wait for it. ` +
      `Upgrade and start ${older.name} first, or retire it.`,
  );
}
