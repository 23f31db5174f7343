// The gate's side: each answer is tied to the event that it answers, in whichever handler it is emitted.
import { Rejection } from '../../api/errors.ts';
import { answersTo, isGateOf } from '../../api/gates.ts';
import type { GateRequest } from '../../store/gate-requests.ts';
import type { NewRow } from '../../store/outbox.ts';
import type { Dependencies } from '../dependencies.ts';
import { eraseKey, isAboutErased } from '../erasing.ts';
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
  for (const row of rows) {
    if (isAboutErased(deps.store, row)) continue;
    const linked = deps.service.gates ? linkIfAnswer(deps, row, identity) : row;
    if (linked) deps.store.outbox.add(linked);
  }
  for (const { key, event } of rows) if (event?.erases) eraseKey(deps, key);
}

/**
 * An answer is to the event being handled, or else to the oldest unanswered one with its key. Nothing if that event is
 * from before the gate began, as it has gone ahead without the gate.
 */
function linkIfAnswer({ service, store, clock, gates }: AnswerDependencies, row: NewRow, identity: string) {
  const types = (service.gates ?? []).filter((event) => answersTo(event).includes(row.type)).map(({ type }) => type);
  if (types.length === 0) return row;
  const handled = store.gateRequests.get(identity);
  const open = store.gateRequests.unanswered(row.key).filter(({ type }) => types.includes(type));
  const binds = ({ type, time }: GateRequest) => time >= (gates.get(type)?.get(service.name) ?? 0);
  const isOwnAnswer = handled && types.includes(handled.type) && (handled.key === row.key || open.length === 0);
  const request = isOwnAnswer ? handled.answered === null && handled : (open.find(binds) ?? open[0]);
  if (!request) {
    const message = `nothing about ${JSON.stringify(row.key)} awaits an answer from ${service.name}: it has been answered, or has not arrived`;
    throw new Rejection(message, { code: 'conflict' });
  }
  store.gateRequests.close(request.id, clock.now());
  if (!binds(request)) return undefined;
  return { ...row, body: JSON.stringify({ ...JSON.parse(row.body), answers: `${request.type} ${request.id}` }) };
}
