import { mistake } from '../../../streams/declaring.ts';
import { streamOf } from '../../../streams/topology.ts';
import { isPlaceholder } from '../../runtime/api/telemetry.ts';
import {
  type AsyncContext,
  defineEvent,
  defineService,
  type EventType,
  onAsync,
  Rejection,
  type Service,
  z,
} from '../../runtime/index.ts';
import { semaphore } from '../http/semaphore.ts';
import { isDecisive, nextEventsIn } from './answers.ts';
import { FORMATS, type Unread } from './formats.ts';
import type { AmbassadorOptions } from './options.ts';
import { type Answer, post } from './post.ts';

const MAX_TIMER_MS = 2 ** 31 - 1;

/** An ordinary service, whose one decision is to ask a target over HTTP. `known` are the application's events. */
export function ambassadorService(options: AmbassadorOptions, known: readonly EventType[]): Service {
  const { name, target, concurrency, timeout, startFrom } = options;
  const format = FORMATS[options.format];
  const gates = gatesIn(options, known);
  // Readers rely on an answer's data, so it is checked against its schema.
  const answers = [...new Set(gates.flatMap(({ gate }) => (gate ? [gate.approved, gate.vetoed] : [])))];
  const isAnswer = (type: string) => answers.some((answer) => answer.type === type);
  const subjects = [...new Set([...options.on, ...gates.map(({ type }) => type)])];
  const heard = subjects.map((type) => eventOf(type, known, { external: siblingsOf(type, known).length === 0 }));
  const others = options.emits.filter((type) => !isAnswer(type));
  const emits = [...answers, ...others.map((type) => eventOf(type, known, { outcome: true }))];
  // The runtime limits concurrency for each subject. This limits it across all of them.
  const limited = semaphore(concurrency);
  const expected = { format, emits: emits.map(({ type }) => type) };
  const isEnough = (partial: Answer) => isDecisive(partial, expected);

  async function relay(unread: unknown, context: AsyncContext): Promise<void> {
    const { idempotencyKey, traceparent, signal, emit } = context;
    const headers = {
      ...format.headers,
      'idempotency-key': idempotencyKey,
      'user-agent': 'Quadrille',
      'accept-encoding': 'identity',
      // A placeholder would tell a target that has tracing on not to record this request.
      ...(traceparent && !isPlaceholder(traceparent) && { traceparent }),
    };
    const body = JSON.stringify(format.body(unread as Unread, context));
    const answer = await limited(() => post(target, { headers, body, timeout, signal, isEnough }));
    const next = nextEventsIn(answer, expected);
    // With another subject to handle, the target may give its answer to that one.
    if (gates.length === subjects.length && !next.some(({ type }) => isAnswer(type))) {
      throw new Rejection(`the target is a gate, and must answer with ${answers.map(({ type }) => type).join(' or ')}`);
    }
    for (const { type, version, data } of next) {
      const declared = emits.find((candidate) => candidate.type === type);
      if (!declared) throw new Rejection(`the target emits ${JSON.stringify(type)}, which --emits does not declare`);
      emit({ ...declared, version }, data);
    }
  }

  // `post` applies --timeout itself, so that time spent waiting for the semaphore does not count.
  const limits = { concurrency, timeout: MAX_TIMER_MS };
  return defineService({
    name,
    summary: `Posts events to ${target.origin}.`,
    ...(gates.length > 0 && { gates }),
    handlers: heard.map((event) => {
      const start = startFrom && !gates.some(({ type }) => type === event.type) && { startFrom };
      // It cannot know the answers to an event that the application does not declare.
      const ungated = !known.some(({ type }) => type === event.type);
      return onAsync(event, { emits, ungated, ...limits, ...start }, relay);
    }),
  });
}

/** A bare `--gates` stands for every subject of `--on` that can have gates. */
function gatesIn({ gates = false, on }: AmbassadorOptions, known: readonly EventType[]): EventType[] {
  if (gates === false) return [];
  const gateable = new Map(known.filter(({ gate }) => gate).map((event) => [event.type, event]));
  const refuse = (problem: string) =>
    mistake(`${problem}. The events that can have gates are: ${[...gateable.keys()].join(', ') || 'none'}`);
  const types = gates === true ? on.filter((type) => gateable.has(type)) : gates;
  if (types.length === 0) refuse('--gates needs a subject');
  return types.map((type) => gateable.get(type) ?? refuse(`${type} cannot have a gate`));
}

const siblingsOf = (type: string, known: readonly EventType[]) =>
  known.filter((event) => streamOf(event.type) === streamOf(type));

/** Only the target knows the schemas. An event that the application does not declare takes the key of its stream's. */
function eventOf(
  type: string,
  known: readonly EventType[],
  presumed: Pick<EventType, 'external' | 'outcome'>,
): EventType {
  const declared = known.find((event) => event.type === type);
  const unknown = { type, summary: 'Passes through an ambassador.', ...presumed };
  const key = declared?.key ?? siblingsOf(type, known).find((event) => event.key)?.key;
  return defineEvent({ ...(declared ?? unknown), key, data: z.unknown(), opaque: true });
}
