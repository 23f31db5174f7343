// Checks a handler once, when it is declared. Plain JavaScript has no types to catch these mistakes.
import { assertFields, isPattern, isSchema, mistake } from '../../../streams/declaring.ts';
import { isEventType as isEvent } from '../../../streams/event.ts';
import type { Handler } from './handler-types.ts';

const CALL_NAME = /^[\w-]+(\.[\w-]+)*$/;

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
  if (!isCount(effects.concurrency)) mistake(`${where}: concurrency must be a whole number above 0`);
  if (!isCount(effects.timeout)) mistake(`${where}: timeout must be a whole number of milliseconds above 0`);
}
