import { registryStream, registrySubject } from '../../../streams/topology.ts';
import { describe, type ServiceDescription } from '../api/description.ts';
import type { Incoming } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import {
  activeMembers,
  differsBeyondEpochs,
  gateTableOf,
  type Member,
  type Membership,
  memberNamed,
  merge,
  NO_MEMBERSHIP,
  withMember,
} from '../store/membership.ts';
import { admit, agreeOnInstallation, assertMembershipKnown, claimOf, refuseIfRunning, rejoin } from './admission.ts';
import { AwaitedWriters } from './awaited-writers.ts';
import {
  assertNoneIgnored,
  assertNoneLost,
  type ExpectedGates,
  gateEntries,
  isNewGate,
  isSameGateTable,
  settleGates,
} from './gate-membership.ts';
import {
  type Claim,
  type Progress,
  readClaims,
  readMembership,
  readRecord,
  register,
  registeredServices,
  serviceIn,
  updateMembership,
  withClaimants,
  writeRecord,
} from './registry.ts';
import { StreamSetup } from './stream-setup.ts';
import { olderStore } from './wrong-store.ts';

/** What the process knows of the installation beyond the service's own store. */
export interface Surroundings {
  /** The installation's id, should neither the store nor the broker have one yet. */
  proposeInstallation(): string;
  /** What the other stores in its folder remember of that installation. */
  remembered?(installation: string): Membership;
  /** The application that cannot work without this store. */
  requiredBy?: string | undefined;
  expectedGates?: ExpectedGates | undefined;
}

/** Registers a service on the broker, and keeps the store's copy of the membership in step with the broker's. */
export class Registration {
  /** As far as this service knows. The store's copy is at most one checkpoint behind. */
  membership: Membership;
  /** Called when `deps.gates` has changed. */
  onGatesChanged = () => {};
  /** Whether no other copy of the service was running when this one started. */
  isAlone = false;
  readonly streams: StreamSetup;
  readonly #deps: Dependencies;
  readonly #surroundings: Surroundings;
  readonly #awaited: AwaitedWriters;
  readonly #isCatchingUp: () => boolean;
  #progress: Progress | undefined;
  #description: ServiceDescription | undefined;

  constructor(deps: Dependencies, surroundings: Surroundings, isCatchingUp: () => boolean) {
    this.#isCatchingUp = isCatchingUp;
    this.membership = deps.store.metadata.get('membership') ?? NO_MEMBERSHIP;
    this.#awaited = new AwaitedWriters(deps.clock);
    this.#deps = deps;
    this.#surroundings = surroundings;
    this.streams = new StreamSetup(deps, {
      current: () => this.membership.settings,
      share: (session, settings) => {
        this.#learn({ ...NO_MEMBERSHIP, settings });
        return this.#share(session);
      },
    });
  }

  /** Throws a `UserError` if this store may not run the service. */
  async join(session: Session): Promise<void> {
    const { bus, service, store } = this.#deps;
    if (!this.isAlone) await session.guard(refuseIfRunning(bus, service));
    this.isAlone = true;
    await this.streams.ensure(session, registryStream);
    this.streams.hasRun = store.metadata.get('installation') !== undefined;
    const installation = await agreeOnInstallation(bus, session, store, this.#surroundings.proposeInstallation);
    // A service shares its membership before its events, so a wrong store hears that it is one before it gets any.
    session.onEnd(bus.subscribe(registrySubject.membership, (message) => this.#onMembership(session, message)));
    session.onEnd(bus.subscribe(registrySubject.claim('*'), this.#onClaim));
    this.#learn(this.#surroundings.remembered?.(installation) ?? NO_MEMBERSHIP);
    this.#learn(await session.guard(readMembership(bus)));
    // Each is awaited first, so that a claim which was read cannot undo a newer one that was heard meanwhile.
    for (const [name] of activeMembers(this.membership)) this.#awaited.add(name);
    for (const [name, { catchingUp }] of await this.readClaims(session)) if (!catchingUp) this.#awaited.delete(name);
    assertMembershipKnown(service, this.membership);
    this.#description ??= describe(service);
    const readers = isNewGate(service, this.membership) ? await session.guard(registeredServices(bus)) : [];
    assertNoneIgnored(this.#description, readers, this.#deps.gates);
    await this.#share(session, { always: true });
    await this.#shareSettledGates(session);
    await session.guard(register(bus, this.#description));
    // After it has shared what it knows, so that two gates never wait for each other.
    if (this.#description.handlers.some(({ answers }) => answers)) {
      assertNoneLost(this.#description, await session.guard(registeredServices(bus)), this.membership);
    }
    await this.renewClaim(session);
  }

  /** Throws if the broker has lost the registry, or if another store has taken this one's place. */
  async check(session: Session): Promise<void> {
    const { bus, service } = this.#deps;
    const claim = await session.guard(readRecord<Claim>(bus, registrySubject.claim(service.name)));
    if (!claim) throw new Error('the registry has been lost');
    this.#noteClaim(service.name, claim);
    await this.#share(session);
  }

  /** Every service's claim, if it is for the store that the service runs on. */
  async readClaims(session: Session): Promise<Map<string, Claim>> {
    const { bus } = this.#deps;
    const claims = await session.guard(readClaims(bus));
    this.#learn(await session.guard(withClaimants(bus, this.membership, claims)));
    return new Map([...claims].filter(([name, claim]) => this.#noteClaim(name, claim)));
  }

  /** Tells the broker of an epoch that is already on disk, and of the service's progress. */
  async renewClaim(session: Session, progress = this.#progress): Promise<void> {
    const { bus, service } = this.#deps;
    this.#progress = progress;
    await session.guard(
      writeRecord(bus, registrySubject.claim(service.name), {
        ...claimOf(this.#deps.store),
        catchingUp: this.#isCatchingUp(),
        requiredBy: this.#surroundings.requiredBy,
        failover: this.#deps.replication && true,
        progress,
      }),
    );
  }

  /** The outbox has been published, so the service gives up the gates that it no longer declares. */
  async announceCaughtUp(session: Session): Promise<void> {
    if (memberNamed(this.membership, this.#deps.service.name)?.gates) await this.#share(session);
    await this.renewClaim(session);
  }

  /** Whether another service may yet publish, to one of these streams, events that it stored earlier. */
  awaitsWriterOf(streams: string[]): boolean {
    return activeMembers(this.membership).some(
      ([name, { writes }]) =>
        name !== this.#deps.service.name &&
        this.#awaited.includes(name) &&
        writes.some((stream) => streams.includes(stream)),
    );
  }

  /** Inside a transaction. */
  save(): void {
    this.#deps.store.metadata.set('membership', this.membership);
  }

  #learn(other: Membership): void {
    this.#adopt(merge(this.membership, other));
  }

  #adopt(membership: Membership): void {
    const [before, after] = [this.#deps.gates, gateTableOf(membership)];
    this.membership = membership;
    if (isSameGateTable(before, after)) return;
    this.#deps.gates = after;
    this.onGatesChanged();
  }

  /** The store's entry in the membership. Throws if it may not have one. */
  #admit(): Member {
    const { service, store } = this.#deps;
    const { expectedGates = [] } = this.#surroundings;
    const gates = gateEntries(service, expectedGates, this.membership, {
      startedAt: store.startingPoints.openedAt,
      hasUnsent: this.#isCatchingUp(),
    });
    return admit(service, store, memberNamed(this.membership, service.name), gates);
  }

  /** Returns once every new event is later than the time from which the service's gates apply. */
  async #shareSettledGates(session: Session): Promise<void> {
    const settled = settleGates(this.#deps, this.membership);
    if (!settled) return;
    this.#adopt(settled.membership);
    await this.#share(session);
    while (this.#deps.clock.now() < settled.since) await session.sleep(1);
  }

  /** False if the claim is not for the member's store. Throws if it shows that our own store has gone back in time. */
  #noteClaim(name: string, { storeId, epoch, restoredAt = 0 }: Claim): boolean {
    const { service, store } = this.#deps;
    const member = memberNamed(this.membership, name);
    if (member?.storeId !== storeId) return false;
    if (name !== service.name) this.membership = withMember(this.membership, name, { ...member, epoch, restoredAt });
    else if (storeId === store.identity.storeId && epoch > claimOf(store).epoch) {
      throw olderStore(service, store.db.connection.name);
    }
    return true;
  }

  readonly #onClaim = ({ subject, bytes }: Incoming): void => {
    const claim = parsed<Claim>(bytes);
    const name = serviceIn(subject);
    if (!claim || name === this.#deps.service.name || !this.#noteClaim(name, claim)) return;
    if (claim.catchingUp) this.#awaited.add(name);
    else this.#awaited.delete(name);
  };

  #onMembership(session: Session, { bytes }: Incoming): void {
    try {
      const { service, store } = this.#deps;
      const before = this.membership;
      this.#learn(parsed<Membership>(bytes) ?? NO_MEMBERSHIP);
      const ours = memberNamed(this.membership, service.name);
      if (ours && this.#admit() !== ours) session.end('the membership has changed');
      if (differsBeyondEpochs(before, this.membership)) store.db.write(() => this.save());
    } catch (error) {
      session.fail(error);
    }
  }

  /** Merges the broker's copy with ours, with this store in it, and writes the result wherever it is news. */
  async #share(session: Session, { always = false } = {}): Promise<void> {
    const { bus, service, store } = this.#deps;
    await session.guard(
      updateMembership(bus, (found) => {
        if (session.ended) return undefined;
        this.#learn(found ?? NO_MEMBERSHIP);
        const known = memberNamed(this.membership, service.name);
        const ours = this.#admit();
        const membership = withMember(this.membership, service.name, ours);
        if (always || differsBeyondEpochs(membership, store.metadata.get('membership') ?? NO_MEMBERSHIP)) {
          store.db.write(() => {
            if (known?.retired) rejoin(this.#deps, known, this.membership);
            if (!known || known.retired)
              for (const { type, since } of ours.gates ?? []) store.startingPoints.move(type, since);
            store.metadata.set('membership', membership);
          });
        }
        this.#adopt(membership);
        const isNews =
          !found ||
          (always ? JSON.stringify(found) !== JSON.stringify(membership) : differsBeyondEpochs(found, membership));
        return isNews ? membership : undefined;
      }),
    );
  }
}

function parsed<T>(bytes: Uint8Array): T | undefined {
  try {
    return JSON.parse(Buffer.from(bytes).toString());
  } catch {
    return undefined;
  }
}
