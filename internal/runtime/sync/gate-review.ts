import type { Session } from '../bus/session.ts';
import type { Committer } from '../processing/committer.ts';
import type { Dispatcher } from '../processing/dispatcher.ts';
import type { Consumer } from './consumer.ts';

/**
 * Looks at the held events again when a session begins and when the gates change. A gate that is gone may have left a
 * veto in the stream, so nothing is released until the answers that are there have been read.
 */
export class GateReview {
  readonly #dispatcher: Pick<Dispatcher, 'gatekeeper' | 'releaser'>;
  readonly #committer: Committer;
  readonly #consumers: Consumer[];
  #session: Session | undefined;
  #reviews = 0;

  constructor(dispatcher: Pick<Dispatcher, 'gatekeeper' | 'releaser'>, committer: Committer, consumers: Consumer[]) {
    this.#dispatcher = dispatcher;
    this.#committer = committer;
    this.#consumers = consumers.filter(({ definition }) => definition.forAnswers);
  }

  /** Whether held events are being handed to their handlers, or soon may be. */
  get isBusy(): boolean {
    const { gatekeeper, releaser } = this.#dispatcher;
    return !(gatekeeper.hasReadAnswers && releaser.isIdle);
  }

  /** Call before a session is established. */
  suspend(): void {
    this.#session = undefined;
    this.review();
  }

  /** Call once it is. Its consumers have just been asked what they hold. */
  resume(session: Session): void {
    this.#session = session;
    if (this.#consumers.every(({ drained }) => drained)) this.#release();
    else this.review();
  }

  review(): void {
    const [session, review] = [this.#session, ++this.#reviews];
    this.#dispatcher.gatekeeper.hasReadAnswers = false;
    if (!session || session.ended) return;
    Promise.all(this.#consumers.map((consumer) => consumer.readBacklog(session))).then(
      () => this.#committer.afterCommit(() => review === this.#reviews && !session.ended && this.#release()),
      session.fail,
    );
  }

  #release(): void {
    this.#dispatcher.gatekeeper.hasReadAnswers = true;
    this.#dispatcher.releaser.examineAll();
  }
}
