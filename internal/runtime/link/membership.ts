import { callSubject, registryStream, registrySubject } from '../../../streams/topology.ts';
import { describe, type ServiceDescription } from '../description.ts';
import { isUnavailable, UserError } from '../errors.ts';
import { ask } from '../work/calls.ts';
import type { Workplace } from '../work/workplace.ts';
import { type Claim, readRecord, register, writeRecord } from './registry.ts';
import type { Session } from './session.ts';

/** Keeps a service from running on the wrong store, which would silently skip or repeat work. */
export class Membership {
  readonly #place: Workplace;
  readonly #proposeInstallation: () => string;
  #joined = false;
  #description: ServiceDescription | undefined;

  constructor(place: Workplace, proposeInstallation: () => string) {
    this.#place = place;
    this.#proposeInstallation = proposeInstallation;
  }

  /** Throws a `UserError` if this store may not run the service. */
  async join(session: Session): Promise<void> {
    const { bus, policy, service } = this.#place;
    await session.guard(bus.ensureStream(registryStream(policy)));
    await this.#agreeOnInstallation(session);
    if (!this.#joined) await this.#refuseIfRunning(session);
    const epoch = this.#place.store.notes.get('epoch') ?? 0;
    const first = { storeId: this.#place.store.identity.storeId, epoch };
    if (!(await this.checkClaim(session))) {
      await session.guard(bus.publishFirst(registrySubject.claim(service.name), JSON.stringify(first)));
      await this.checkClaim(session);
    }
    // A lost tail may have set the claim back, which would let an older store pass.
    if (epoch > 0) await this.renewClaim(session, epoch);
    this.#description ??= describe(service);
    await session.guard(register(bus, this.#description));
    this.#joined = true;
  }

  /** False if the broker knows of no store for this service. */
  async checkClaim(session: Session): Promise<boolean> {
    const { bus, store, service } = this.#place;
    const claim = await session.guard(readRecord<Claim>(bus, registrySubject.claim(service.name)));
    const path = store.db.connection.name;
    const retire = `run "quadrille retire ${service.name}"`;
    if (claim && claim.storeId !== store.identity.storeId) {
      throw new UserError(
        `${service.name} has run on this broker with another store than ${path}: its store is missing, or this is a ` +
          `second copy. Point --data at its store or restore a backup. To start it afresh, ${retire} first.`,
      );
    }
    if (claim && claim.epoch > (store.notes.get('epoch') ?? 0)) {
      throw new UserError(
        `${path} is older than the position of ${service.name}'s consumers. Put back its newest store, or restore ` +
          `all stores onto an empty broker. To catch up from the events that the broker still has, ${retire} first.`,
      );
    }
    return claim !== undefined;
  }

  /** Tells the broker an epoch that is already on disk. */
  async renewClaim(session: Session, epoch: number): Promise<void> {
    const { bus, store, service } = this.#place;
    const claim: Claim = { storeId: store.identity.storeId, epoch };
    await session.guard(writeRecord(bus, registrySubject.claim(service.name), claim));
  }

  async #agreeOnInstallation(session: Session): Promise<void> {
    const { bus, store } = this.#place;
    const ours = store.notes.get('installation');
    const theirs = () => session.guard(readRecord<string>(bus, registrySubject.installation));
    let agreed = await theirs();
    if (agreed === undefined) {
      const proposal = JSON.stringify(ours ?? this.#proposeInstallation());
      await session.guard(bus.publishFirst(registrySubject.installation, proposal));
      agreed = await theirs();
    }
    if (agreed === undefined) throw new Error('the registry has lost its installation');
    if (ours === undefined) store.db.write(() => store.notes.set('installation', agreed));
    else if (ours !== agreed) {
      throw new UserError(
        `${store.db.connection.name} belongs to another installation than this broker. ` +
          'Check --data and NATS_URL, or give each installation its own --cell.',
      );
    }
  }

  /** A copy of the store has the same id, so only asking shows that the service already runs. */
  async #refuseIfRunning(session: Session): Promise<void> {
    const { bus, service } = this.#place;
    const asked = ask<{ asleep?: boolean }>(bus, callSubject(service.name, 'runtime.status'), {}, 500).catch(
      (error) => {
        if (!isUnavailable(error)) throw error;
      },
    );
    const status = await session.guard(asked);
    if (!status || status.asleep) return;
    throw new UserError(
      `${service.name} is already running on this broker, and this is a second copy. Stop one of them.`,
    );
  }
}
