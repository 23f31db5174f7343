// Checks a handler once, when it is declared. Plain JavaScript has no types to catch these mistakes.
import { assertFields, isPattern, isSchema, mistake } from '../../../streams/declaring.ts';
import { isEventType as isEvent } from '../../../streams/event.ts';
import { checkSchedule } from './cron.ts';
import { LONGEST_DELAY } from './errors.ts';
import type { AsyncHandler, Handler } from './handler-types.ts';

const CALL_NAME = /^[\w-]+(\.[\w-]+)*$/;

const MAX_ATTEMPTS = 1_000_000;

const EFFECTS = ['emits', 'sets', 'notifies', 'awaits', 'undoneBy', 'bounded'];
const LISTENING = ['startFrom', 'ungated', 'onVeto'];
const FIELDS: Record<Handler['kind'], string[]> = {
  event: [...EFFECTS, ...LISTENING],
  async: ['emits', 'sets', 'bounded', 'concurrency', 'timeout', 'lane', 'retry', 'onGiveUp', ...LISTENING],
  timer: EFFECTS,
  join: EFFECTS,
  schedule: [...EFFECTS, 'schedule'],
  start: EFFECTS,
  command: [...EFFECTS, 'subject'],
  query: [],
};

const isTimer = (value: unknown) => typeof value === 'object' && typeof Object(value).name === 'string';
const isCount = (value: unknown) => value === undefined || (Number.isSafeInteger(value) && Number(value) > 0);

const LISTS: Record<string, [what: string, fits: (value: unknown) => boolean]> = {
  emits: ['events from defineEvent, with no * or >', (value) => isEvent(value) && !isPattern(value.type)],
  awaits: ['events from defineEvent', isEvent],
  undoneBy: ['events from defineEvent', isEvent],
  sets: ['timers from defineTimer or defineJoin', isTimer],
  notifies: ['subjects', (value) => typeof value === 'string'],
};

/** Throws a `TypeError` that starts with `where`, unless this is a handler that can work. */
export function checkHandler(where: string, handler: Handler): void {
  if (!Object.hasOwn(FIELDS, handler?.kind)) mistake(`${where} is not a handler: make it with on, query or the like`);
  const { kind, handle, event, timer, name, input, ...effects } = handler as Handler & Record<string, unknown>;
  if ('event' in handler && !isEvent(event)) mistake(`${where} must hear an event from defineEvent, not ${event}`);
  if ('timer' in handler && !isTimer(timer)) mistake(`${where} must be for a timer or a join, not ${timer}`);
  if ('timer' in handler && 'parts' in handler.timer !== (kind === 'join')) {
    mistake(`${where}: onTimer goes with defineTimer, and onDeadline with defineJoin`);
  }
  if ('name' in handler && (!CALL_NAME.test(handler.name) || handler.name.startsWith('runtime.'))) {
    mistake(`${where} cannot be named ${JSON.stringify(name)}: use letters, digits and "-"`);
  }
  if ('input' in handler && !isSchema(input)) mistake(`${where} needs a zod schema for its input, like z.object({})`);
  if (typeof handle !== 'function') {
    mistake(`${where} lacks its function${kind === 'query' ? '' : ', which comes after its effects ({} for none)'}`);
  }
  if (handle.constructor.name.endsWith('GeneratorFunction')) {
    mistake(`${where} is a generator, so its body would never run: remove the * from its function`);
  }
  if (kind !== 'async' && handle.constructor.name === 'AsyncFunction') {
    mistake(`${where} is async: decide synchronously, or declare it with onAsync`);
  }
  assertFields(where, effects, FIELDS[kind]);
  for (const [field, [what, fits]] of Object.entries(LISTS)) {
    const list = effects[field] ?? [];
    if (!Array.isArray(list) || !list.every(fits)) mistake(`${where}: ${field} must be a list of ${what}`);
  }
  if (![undefined, 'history', 'now'].includes(effects.startFrom as string)) {
    mistake(`${where}: startFrom must be "history" or "now"`);
  }
  for (const hook of ['onVeto', 'onGiveUp']) checkHook(`${where}: ${hook}`, effects[hook]);
  if (handler.kind === 'schedule') checkSchedule(where, handler.schedule);
  if (handler.kind === 'async' && handler.retry !== undefined) checkRetry(where, handler.retry);
  if (!isCount(effects.concurrency)) mistake(`${where}: concurrency must be a whole number above 0`);
  if (!isCount(effects.timeout)) mistake(`${where}: timeout must be a whole number of milliseconds above 0`);
}

function checkHook(where: string, hook: unknown): void {
  if (hook === undefined || (typeof hook === 'function' && hook.constructor.name === 'Function')) return;
  mistake(`${where} must be a synchronous function, as it runs in a transaction`);
}

function checkRetry(where: string, retry: NonNullable<AsyncHandler['retry']>): void {
  if (typeof retry !== 'object' || retry === null)
    mistake(`${where}: retry must be like { attempts: 5, maxDelay: 60_000 }`);
  assertFields(`the retry of ${where}`, retry, ['attempts', 'maxDelay']);
  const { attempts, maxDelay } = retry;
  if (!isCount(attempts) || Number(attempts) > MAX_ATTEMPTS) {
    mistake(`${where}: retry.attempts must be a whole number from 1 to ${MAX_ATTEMPTS}`);
  }
  if (!isCount(maxDelay) || Number(maxDelay) > LONGEST_DELAY) {
    mistake(`${where}: retry.maxDelay must be a whole number of milliseconds, above 0 and up to a year`);
  }
}
