import { REGISTRY, type StreamDefinition, type StreamSettings } from '../../../streams/topology.ts';
import type { StreamState } from '../bus/bus.ts';
import type { Session } from '../bus/session.ts';
import type { Dependencies } from '../processing/dependencies.ts';
import type { Membership } from '../store/membership.ts';

/** nats-server says that a stream is gone before its files are, and one made in between loses its own files too. */
export const DELETION_MS = 1000;

/** The installation's stream settings, which are part of the membership. */
interface SharedSettings {
  current(): Membership['settings'];
  /** Merges these with the current ones, and tells the other services. */
  share(session: Session, settings: Membership['settings']): Promise<void>;
}

/** Creates and updates a service's streams, and makes the settings that it was started with the installation's. */
export class StreamSetup {
  /** Whether the store has been part of an installation, so that a missing stream may just have been deleted. */
  hasRun = false;
  readonly #deps: Dependencies;
  readonly #shared: SharedSettings;
  /** Whether the store has not joined at this format before. */
  readonly #isFirstRun: boolean;
  /** The settings that this process was started with, until the installation has them. */
  #given: StreamSettings;

  constructor(deps: Dependencies, shared: SharedSettings) {
    const { retention, replicas, maxBytes } = deps.policy;
    this.#deps = deps;
    this.#shared = shared;
    this.#isFirstRun = !deps.store.metadata.get('membership');
    this.#given = { ...(retention && { retention }), ...(replicas && { replicas }), ...(maxBytes && { maxBytes }) };
  }

  /** Creates the stream with the installation's settings, or gives it those that this process was started with. */
  async ensure(session: Session, define: (settings: StreamSettings) => StreamDefinition): Promise<StreamState> {
    const { bus } = this.#deps;
    const { name } = define({});
    const found = await session.guard(bus.stream(name));
    if (found) {
      // Format 1 kept the retention as the stream's age limit, which is about to be removed.
      if (found.maxAge > 0 && this.#isFirstRun)
        await this.#shared.share(session, { revision: 0, retention: found.maxAge });
      await session.guard(bus.updateStream(define(this.#given)));
    } else {
      if (name !== REGISTRY && this.hasRun) await session.sleep(DELETION_MS);
      const { replicas, maxBytes } = this.#shared.current();
      // A backup of a cluster may be restored on one server.
      const remembered = { replicas: bus.server?.clustered ? replicas : undefined, maxBytes };
      await session.guard(bus.createStream(define({ ...remembered, ...this.#given })));
    }
    const state = await session.guard(bus.stream(name));
    if (!state) throw new Error(`${name} is gone`);
    return state;
  }

  /** Once the broker has accepted the settings that this process was started with, they become the installation's. */
  async adoptSettings(session: Session): Promise<void> {
    const settings = this.#shared.current();
    const wanted = { ...settings, ...this.#given };
    if (JSON.stringify(wanted) !== JSON.stringify(settings)) {
      await this.#shared.share(session, { ...wanted, revision: settings.revision + 1 });
    }
    this.#given = {};
  }
}
