import {
  InternalError,
  isRejection,
  isUnavailable,
  messageOf,
  Rejection,
  statusCodeOf,
  Unavailable,
} from '../api/errors.ts';
import type { Command, Query } from '../api/handlers.ts';
import { parseJson, toJson, validate } from '../api/json.ts';
import { subjectOfCall } from '../api/service.ts';
import type { Log } from '../api/telemetry.ts';
import type { Bus, Incoming } from '../bus/bus.ts';
import type { Committer } from './committer.ts';
import type { Dependencies } from './dependencies.ts';
import { type ContextDependencies, HandlerContext } from './handler-context.ts';
import { metadataWithoutEnvelope } from './incoming.ts';

type CallDependencies = ContextDependencies & Pick<Dependencies, 'log' | 'tally'>;

export interface CallOrigin {
  subject?: string | undefined;
  traceparent?: string | undefined;
}

/** The headers by which any NATS service says that its answer is an error. The code is a number, as in HTTP. */
const ERROR_HEADER = 'Nats-Service-Error';
const ERROR_CODE_HEADER = 'Nats-Service-Error-Code';
const MAX_HEADER_LENGTH = 200;

/** A result, and the same as JSON. */
interface Answer<Result> {
  result: Result;
  json: string;
}

const isOperation = (call: { name: string }) => call.name.startsWith('runtime.');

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
  { subject, traceparent }: CallOrigin,
): Promise<Answer<Result>> {
  const trigger = subjectOfCall(deps.service.name, call);
  const answer =
    call.kind === 'query'
      ? runQuery(deps, call, input)
      : runCommand(deps, committer, call, input, subject ?? trigger, traceparent);
  if (!isOperation(call)) {
    answer.then(
      () => deps.tally.of(trigger).handled++,
      (error) => deps.tally.noteFailure(trigger, error),
    );
  }
  return answer;
}

async function runQuery<Input, Result>({ store: { db } }: CallDependencies, call: Query<Input, Result>, input: Input) {
  const result = db.scoped(() => call.handle(input, db.reader));
  return answerOf<Result>(call, result instanceof Promise ? await result : result);
}

function runCommand<Input, Result>(
  deps: CallDependencies,
  committer: Committer,
  call: Command<Input, Result>,
  input: Input,
  subject: string,
  traceparent: string | undefined,
): Promise<Answer<Result>> {
  return new Promise((resolve, reject) => {
    const metadata = metadataWithoutEnvelope(subject, '', {
      id: deps.clock.newId(),
      time: deps.clock.now(),
      traceparent,
    });
    let context: HandlerContext;
    let answer: Answer<Result>;
    let failure: { error: unknown } | undefined;
    committer.submit({
      run() {
        failure = undefined;
        context = new HandlerContext(deps, call, metadata);
        answer = answerOf(call, context.run(() => call.handle(input, context)) as Result);
      },
      recover(error) {
        failure = { error };
      },
      settle(fault) {
        if (fault || failure) return reject(fault ?? failure?.error);
        context.sendNotifications();
        resolve(answer);
      },
    });
  });
}

/** Answers requests on a subject with JSON: the result itself, or `{error: {code, message}}` with the error headers. */
export function serve(bus: Bus, log: Log, subject: string, answer: (request: Incoming) => unknown) {
  return serveJson(bus, log, subject, async (request) => JSON.stringify((await answer(request)) ?? null));
}

function serveJson(bus: Bus, log: Log, subject: string, answer: (request: Incoming) => Promise<string>) {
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

export function serveCall(deps: CallDependencies, committer: Committer, call: Command | Query): () => void {
  return serveJson(deps.bus, deps.log, subjectOfCall(deps.service.name, call), async (request) => {
    const body = request.bytes.length === 0 ? {} : parseJson(request.bytes);
    const origin = { subject: request.subject, traceparent: request.header('traceparent') };
    if (call.name !== 'runtime.status') deps.tally.lastActive = deps.clock.now();
    return (await answerCall(deps, committer, call, validate(call.input, body), origin)).json;
  });
}

/** The other end of `serve`. Throws the `Rejection` that the service threw, `Unavailable` or `InternalError`. */
export async function ask<Result>(bus: Bus, subject: string, input: unknown, timeout: number): Promise<Result> {
  const { bytes, headers } = await bus.request(subject, JSON.stringify(input), timeout);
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
