import { ANONYMOUS, type Caller, readCaller, writeCaller } from '../api/caller.ts';
import {
  InternalError,
  isRejection,
  isUnavailable,
  messageOf,
  NoResponders,
  Rejection,
  statusCodeOf,
  Unavailable,
} from '../api/errors.ts';
import type { Command, Query } from '../api/handlers.ts';
import { parseJson, toJson, validate } from '../api/json.ts';
import { subjectOfCall } from '../api/service.ts';
import type { Log } from '../api/telemetry.ts';
import type { Bus, Headers, Incoming } from '../bus/bus.ts';
import type { AnswerId } from '../store/answers.ts';
import type { Committer } from './committer.ts';
import type { Dependencies } from './dependencies.ts';
import { type ContextDependencies, HandlerContext } from './handler-context.ts';
import { assertIdempotencyKey, earlierAnswer, fingerprintsOf, isRetryKey } from './idempotency.ts';
import { metadataWithoutEnvelope } from './incoming.ts';

type CallDependencies = ContextDependencies & Pick<Dependencies, 'log' | 'tally' | 'replication'>;

/** What a call says of itself, beside its input. */
export interface CallOptions {
  /** Anonymous if absent. */
  caller?: Caller | undefined;
  /** A caller's commands with one key are one request: a repeat gets the first answer, and has no effect. */
  idempotencyKey?: string | undefined;
  traceparent?: string | undefined;
}

export interface CallOrigin extends CallOptions {
  subject?: string | undefined;
  /** The input as it came, before the schema read it. */
  sent?: unknown;
}

const CALLER_HEADER = 'Quadrille-Caller';
const KEY_HEADER = 'Idempotency-Key';

/** The headers that a call's options travel in. Whatever passes a call on must pass these on too. */
export function headersFor({ caller, idempotencyKey, traceparent }: CallOptions): Headers | undefined {
  const all = { [CALLER_HEADER]: writeCaller(caller), [KEY_HEADER]: idempotencyKey, traceparent };
  const given = Object.entries(all).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

export const optionsIn = ({ header }: Incoming): CallOptions => ({
  caller: readCaller(header(CALLER_HEADER)),
  idempotencyKey: header(KEY_HEADER),
  traceparent: header('traceparent'),
});

/** The headers by which any NATS service says that its answer is an error. The code is a number, as in HTTP. */
const ERROR_HEADER = 'Nats-Service-Error';
const ERROR_CODE_HEADER = 'Nats-Service-Error-Code';
const MAX_HEADER_LENGTH = 200;
const REFUSAL_LOG_INTERVAL_MS = 60_000;
const MAX_LOGGED_REFUSALS = 100;

/** A result, and the same as JSON. */
interface Answer<Result> {
  result: Result;
  json: string;
}

const isOperation = (call: { name: string }) => call.name.startsWith('runtime.');

/** It is answered whatever state the service is in. */
const isStatus = (call: { name: string }) => call.name === 'runtime.status';

/** The runtime's operations wrap users' events, which may already be nested as deeply as `toJson` allows. */
const answerOf = <Result>(call: { name: string }, result: Result): Answer<Result> => ({
  result,
  json: isOperation(call) ? JSON.stringify(result ?? null) : toJson(result),
});

/**
 * Runs a query at once, or a command in the next batch. A command resolves only when it is on disk, and is rolled back
 * if JSON cannot hold its result.
 */
export function runCall<Input, Result>(
  deps: CallDependencies,
  committer: Committer,
  call: Command<Input, Result> | Query<Input, Result>,
  input: Input,
  origin: CallOrigin,
): Promise<Result> {
  return answerCall(deps, committer, call, input, origin).then(({ result }) => result);
}

function answerCall<Input, Result>(
  deps: CallDependencies,
  committer: Committer,
  call: Command<Input, Result> | Query<Input, Result>,
  input: Input,
  origin: CallOrigin,
): Promise<Answer<Result>> {
  const trouble = !isStatus(call) && deps.replication?.trouble;
  if (trouble) return Promise.reject(new NoResponders(trouble));
  const trigger = subjectOfCall(deps.service.name, call);
  const answer =
    call.kind === 'query'
      ? runQuery(deps, call, input, origin)
      : runCommand(deps, committer, call, input, origin.subject ?? trigger, origin);
  if (!isOperation(call)) {
    answer.then(
      () => deps.tally.of(trigger).handled++,
      (error) => deps.tally.noteFailure(trigger, error),
    );
  }
  return answer;
}

async function runQuery<Input, Result>(
  { store: { db }, replication }: CallDependencies,
  call: Query<Input, Result>,
  input: Input,
  { caller = ANONYMOUS }: CallOrigin,
) {
  try {
    const result = db.scoped(() => call.handle(input, db.reader, { caller }));
    return answerOf<Result>(call, result instanceof Promise ? await result : result);
  } finally {
    if (replication && !isStatus(call)) await replication.confirm();
  }
}

function runCommand<Input, Result>(
  deps: CallDependencies,
  committer: Committer,
  call: Command<Input, Result>,
  input: Input,
  subject: string,
  { caller, idempotencyKey, traceparent, sent }: CallOrigin,
): Promise<Answer<Result>> {
  return new Promise((resolve, reject) => {
    const metadata = metadataWithoutEnvelope(subject, '', {
      id: deps.clock.newId(),
      time: deps.clock.now(),
      traceparent,
    });
    metadata.caller = caller;
    let once: { id: AnswerId; fingerprints: string[]; isBrief: boolean } | undefined;
    if (idempotencyKey !== undefined) {
      assertIdempotencyKey(idempotencyKey);
      const isBrief = isRetryKey(idempotencyKey);
      if (!isBrief) metadata.idempotencyKey = idempotencyKey;
      const fingerprints = fingerprintsOf(subject, { sent, read: input });
      once = { id: [writeCaller(caller) ?? '', call.name, idempotencyKey], fingerprints, isBrief };
    }
    let afterCommit: (() => void) | undefined;
    let answer: Answer<Result>;
    let failure: { error: unknown } | undefined;
    committer.submit({
      run() {
        failure = undefined;
        afterCommit = undefined;
        const earlier = once && earlierAnswer(deps.store.answers, once.id, once.fingerprints);
        if (earlier !== undefined) {
          answer = { result: JSON.parse(earlier), json: earlier };
          return;
        }
        const context = new HandlerContext(deps, call, metadata);
        answer = answerOf(call, context.run(() => call.handle(input, context)) as Result);
        if (once) deps.store.answers.add(once.id, { ...once, json: answer.json }, context.about, metadata.time);
        afterCommit = context.afterCommit;
      },
      recover(error) {
        failure = { error };
      },
      settle(fault) {
        if (fault || failure) return reject(fault ?? failure?.error);
        afterCommit?.();
        resolve(answer);
      },
    });
  });
}

/** Answers requests on a subject with JSON: the result itself, or `{error: {code, message}}` with the error headers. */
export function serve(bus: Pick<Bus, 'serve'>, log: Log, subject: string, answer: (request: Incoming) => unknown) {
  return serveJson(bus, log, subject, async (request) => JSON.stringify((await answer(request)) ?? null));
}

function serveJson(bus: Pick<Bus, 'serve'>, log: Log, subject: string, answer: (request: Incoming) => Promise<string>) {
  return bus.serve(subject, async (request) => {
    try {
      request.respond(await answer(request));
    } catch (error) {
      const { code, field } = isRejection(error) ? error : { code: isUnavailable(error) ? 'unavailable' : 'internal' };
      const message = messageOf(error);
      if (code === 'internal') log.error({ subject, err: error }, 'call failed');
      request.respond(JSON.stringify({ error: { code: String(code), message, field: field?.toString() } }), {
        [ERROR_HEADER]:
          message
            .slice(0, MAX_HEADER_LENGTH)
            .replace(/[\p{C}\s]+/gu, ' ')
            .trim() || 'error',
        [ERROR_CODE_HEADER]: String(statusCodeOf(error)),
      });
    }
  });
}

/** The sender of a message that wants no answer never sees its refusal, so that is logged: once a minute a subject. */
function refusalLog({ log, clock }: CallDependencies) {
  const logged = new Set<string>();
  let since = 0;
  return (subject: string, reason: string): void => {
    if (clock.now() - since >= REFUSAL_LOG_INTERVAL_MS) logged.clear();
    if (logged.size === 0) since = clock.now();
    if (logged.has(subject) || logged.size >= MAX_LOGGED_REFUSALS) return;
    logged.add(subject);
    log.warn({ subject, reason }, 'message refused');
  };
}

export function serveCall(deps: CallDependencies, committer: Committer, call: Command | Query): () => void {
  const logRefusal = refusalLog(deps);
  async function answer(request: Incoming) {
    const body = request.bytes.length === 0 ? {} : parseJson(request.bytes);
    const origin = { ...optionsIn(request), subject: request.subject, sent: body };
    if (!isStatus(call)) deps.tally.lastActive = deps.clock.now();
    return (await answerCall(deps, committer, call, validate(call.input, body), origin)).json;
  }
  return serveJson(deps.bus, deps.log, subjectOfCall(deps.service.name, call), (request) =>
    answer(request).catch((error) => {
      if (!request.wantsAnswer && isRejection(error)) logRefusal(request.subject, error.message);
      throw error;
    }),
  );
}

/** The other end of `serve`. Throws the `Rejection` that the service threw, `Unavailable` or `InternalError`. */
export async function ask<Result>(
  bus: Bus,
  subject: string,
  input: unknown,
  timeout: number,
  options: CallOptions = {},
): Promise<Result> {
  if (options.idempotencyKey !== undefined) assertIdempotencyKey(options.idempotencyKey);
  const { bytes, headers } = await bus.request(subject, JSON.stringify(input), timeout, headersFor(options));
  const status = headers?.[ERROR_CODE_HEADER];
  const answer = readAnswer(subject, bytes);
  if (status === undefined) return answer;
  const { code, message = headers?.[ERROR_HEADER], field } = answer?.error ?? {};
  if (status === '503') throw new Unavailable(message);
  throw status.startsWith('4')
    ? new Rejection(message, { code, field })
    : new InternalError(`${subject} failed: ${message}`);
}

/** An answer in parts loses some of them if its sender is cut off for a moment. */
function readAnswer(subject: string, bytes: Uint8Array) {
  try {
    return JSON.parse(Buffer.from(bytes).toString());
  } catch {
    throw new Unavailable(`the answer of ${subject} is incomplete, or is not JSON`);
  }
}
