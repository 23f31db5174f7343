// The waiting side: decides whether an event may reach its handler, and holds it in the store until it may.
import { isServiceSource, serviceOf } from '../../../../streams/envelope.ts';
import type { EventType } from '../../../../streams/event.ts';
import { Rejection } from '../../api/errors.ts';
import { waitsForGates } from '../../api/gates.ts';
import type { Listener } from '../../api/handlers.ts';
import type { ConsumedMessage } from '../../bus/bus.ts';
import type { HeldRow, Verdict } from '../../store/held-events.ts';
import { FULL_DISK_DELAY } from '../attempt.ts';
import type { Job } from '../committer.ts';
import type { Dependencies } from '../dependencies.ts';
import { dataFor, read } from '../incoming.ts';
import type { AckHandle, Task } from '../tasks.ts';

type GateDependencies = Pick<Dependencies, 'service' | 'store' | 'clock' | 'gates'>;
type Gated = Pick<HeldRow, 'id' | 'subject' | 'time'>;

/** How many events lack one gate's answer, and the time of the first. */
export interface GateBacklog {
  gate: string;
  type: string;
  count: number;
  since: number;
}

/** An answer is a service's event, so it has an envelope. */
const NO_FALLBACK = { id: '', time: 0 };
const APPROVED: Verdict = {};

export class Gatekeeper {
  /** Until the answers that are already in the stream have been read, one of them may be a retired gate's veto. */
  hasReadAnswers = false;
  readonly #deps: GateDependencies;
  readonly #waiting: Map<string, Listener>;

  constructor(deps: GateDependencies) {
    const { service } = deps;
    const waiting = service.handlers.filter((handler) => waitsForGates(service, handler));
    this.#deps = deps;
    this.#waiting = new Map(waiting.map((handler) => [handler.event.type, handler]));
  }

  /** Nothing if the task must be held: for its gates, or behind an event from its source that is held. */
  verdictOn(task: Task): Verdict | undefined {
    if (task.erases) return APPROVED;
    if (task.kind === 'message' && this.#isBehind(task)) return undefined;
    if (!this.#waiting.has(task.trigger)) return APPROVED;
    return task.verdict ?? this.decide({ id: task.identity, subject: task.trigger, time: task.time });
  }

  /** Nothing while an answer is missing. One veto decides. */
  decide(event: Gated): Verdict | undefined {
    if (!this.#waiting.has(event.subject)) return APPROVED;
    const veto = this.#deps.store.held.vetoOf(event.id);
    if (veto) return { veto };
    return this.hasReadAnswers && this.missingGates(event).length === 0 ? APPROVED : undefined;
  }

  missingGates({ id, subject, time }: Gated): string[] {
    const gates = this.#waiting.has(subject) && this.#deps.gates.get(subject);
    if (!gates) return [];
    const answered = this.#deps.store.held.answersTo(id).map(({ gate }) => gate);
    return [...gates].filter(([gate, since]) => time >= since && !answered.includes(gate)).map(([gate]) => gate);
  }

  /** Inside a transaction. Gives the queue that the task has joined. An event that cannot be read is refused at once. */
  hold(task: Task): string {
    const { identity: id, key, time, metadata, payload } = task;
    if (task.kind !== 'message') {
      const gates = this.missingGates({ id, subject: task.trigger, time }).join(' and ');
      if (!gates) throw new Error("the gates' latest answers have not been read yet");
      throw new Rejection(`it has not been approved by ${gates}: replay it once it has, or once the gate is retired`);
    }
    task.data();
    const queue = key ? queueOf(task) : id;
    const message = { eventId: metadata.id, eventTime: metadata.time, origin: task.origin(), payload };
    this.#deps.store.held.add({ id, queue, key, subject: metadata.type, time }, message);
    return queue;
  }

  /** Saves a gate's answer, and then calls `onSaved` with the identity of the event that it answers. */
  answerJob(message: ConsumedMessage, ackHandle: AckHandle, onSaved: (id: string) => void): Job {
    const { store, clock } = this.#deps;
    const { source, answers, subject: key } = read(message.subject, undefined, message.bytes, NO_FALLBACK).metadata;
    const gate = answers && isServiceSource(source) ? this.#waiting.get(answers.type)?.event.gate : undefined;
    return {
      run() {
        const veto =
          message.subject === gate?.vetoed.type ? { key, message: Buffer.from(message.bytes).toString() } : undefined;
        if (gate && answers && !store.erasures.has(key))
          store.held.addAnswer(answers.id, serviceOf(source), veto, clock.now());
      },
      recover(error) {
        throw error;
      },
      settle(fault) {
        if (fault) return ackHandle.retry(FULL_DISK_DELAY);
        ackHandle.done();
        if (gate && answers) onSaved(answers.id);
      },
    };
  }

  get backlogs(): GateBacklog[] {
    const { gates, store } = this.#deps;
    return [...this.#waiting.keys()].flatMap((type) =>
      [...(gates.get(type) ?? [])].flatMap(([gate, since]) => {
        const waiting = store.held.waitingFor(gate, type, since);
        return waiting ? { gate, type, ...waiting } : [];
      }),
    );
  }

  #isBehind(task: Task): boolean {
    const { held } = this.#deps.store;
    return held.mayHold && task.key !== '' && held.head(queueOf(task)) !== undefined;
  }
}

/** The data of a veto, as `onVeto` gets it. */
export function vetoOf({ gate }: EventType, message: string): unknown {
  return gate && dataFor(gate.vetoed, read(gate.vetoed.type, gate.vetoed, Buffer.from(message), NO_FALLBACK));
}

/** A service can rely on the order of one writer's events about one key, so a gate must not change it. */
const queueOf = ({ metadata, key }: Task): string => `${key} ${metadata.source}`;
