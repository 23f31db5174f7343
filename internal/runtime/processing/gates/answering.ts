// The gate's side: each answer is tied to the event that it answers, in whichever handler it is emitted.
import type { Envelope } from '../../../../streams/envelope.ts';
import { Rejection } from '../../api/errors.ts';
import { answersTo, isGateOf } from '../../api/gates.ts';
import type { GateRequest } from '../../store/gate-requests.ts';
import type { NewRow } from '../../store/outbox.ts';
import type { Dependencies } from '../dependencies.ts';
import { eraseKey, isAboutOwnKey } from '../erasing.ts';
import type { Task } from '../tasks.ts';

export type AnswerDependencies = Pick<Dependencies, 'service' | 'store' | 'clock' | 'gates'>;

export const asksForApproval = ({ service }: AnswerDependencies, task: Task): boolean =>
  isGateOf(service, task.trigger);

/** Inside a transaction: notes that the service owes this event an answer, if it is a gate of it. */
export function noteRequest(deps: AnswerDependencies, task: Task): void {
  const { identity: id, key, trigger: type, time } = task;
  if (asksForApproval(deps, task)) deps.store.gateRequests.open({ id, key, type, time });
}

/** Inside a transaction: saves what a handler has emitted for the cause with this identity. */
export function addToOutbox(deps: AnswerDependencies, rows: NewRow[], identity: string): void {
  const answered = deps.service.gates && new Set<string>();
  for (const row of rows) {
    if (isAboutOwnKey(row) && deps.store.erasures.has(row.key)) continue;
    const linked = answered ? linkIfAnswer(deps, row, identity, answered) : row;
    if (linked) deps.store.outbox.add(linked);
  }
  for (const { key, event } of rows) if (event?.erases) eraseKey(deps, key);
}

/** Gives nothing for an answer that can have no effect. `answered` has the requests that this run has answered so far. */
function linkIfAnswer(deps: AnswerDependencies, row: NewRow, identity: string, answered: Set<string>) {
  const { service, store, clock } = deps;
  const types = (service.gates ?? []).filter((event) => answersTo(event).includes(row.type)).map(({ type }) => type);
  if (types.length === 0) return row;
  const request = requestFor(deps, row.key, types, identity);
  if (!request || answered.has(request.id)) {
    const message = `nothing about ${JSON.stringify(row.key)} awaits an answer from ${service.name}: it has been answered, has gone ahead without this gate, or has not arrived`;
    throw new Rejection(message, { code: 'conflict' });
  }
  // Another handler, such as a callback, has answered while this one was at work.
  if (request.answered !== null) return undefined;
  answered.add(request.id);
  store.gateRequests.close(request.id, clock.now());
  if (!isBinding(deps, request)) return undefined;
  const envelope: Envelope = { ...JSON.parse(row.body), answers: `${request.type} ${request.id}` };
  // A trace then shows a late answer under its event. The identity of an outside event holds a space, and is no id.
  if (!request.id.includes(' ')) envelope.causationid = request.id;
  return { ...row, body: JSON.stringify(envelope) };
}

/** An answer is to the event being handled, or else to the oldest with its key for which someone still waits. */
function requestFor(deps: AnswerDependencies, key: string, types: string[], identity: string) {
  const { gateRequests, inbox } = deps.store;
  const handled = gateRequests.get(identity);
  const open = gateRequests.unanswered(key).filter(({ type }) => types.includes(type));
  if (handled && types.includes(handled.type) && (handled.key === key || open.length === 0)) return handled;
  const binding = open.filter((request) => isBinding(deps, request));
  return binding.find(({ time }) => time > inbox.forgotten) ?? binding[0];
}

/** An event from before the gate began has gone ahead without it. */
const isBinding = ({ service, gates }: AnswerDependencies, { type, time }: GateRequest): boolean =>
  time >= (gates.get(type)?.get(service.name) ?? 0);
