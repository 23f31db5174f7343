import { isPattern } from '../../../streams/declaring.ts';
import { UserError } from '../../runtime/api/errors.ts';
import {
  duration,
  flagOf,
  integer,
  invalid,
  isOnOrOff,
  onOrOff,
  readTable,
  type SettingTable,
  variableOf,
  withFlags,
} from '../config/settings.ts';

export type AmbassadorOptions = ReturnType<typeof readOptions>;

const subjects = (text: string) => [...new Set(text.split(/[\s,]+/).filter(Boolean))];

const exactSubjects = (text: string) => (isPattern(text) ? invalid('whole subjects, with no * or >') : subjects(text));

const oneOf =
  <const Word extends string>(...words: Word[]) =>
  (text: string): Word =>
    words.find((word) => word === text.toLowerCase()) ?? invalid(words.join(' or '));

const httpUrl = (text: string) =>
  /^https?:\/\//i.test(text) && URL.canParse(text)
    ? new URL(text)
    : invalid('an http or https address, like http://127.0.0.1:9000/events');

const timeout = (text: string) => (duration(text) > duration('1h') ? invalid('at most 1h') : duration(text));

export const OPTIONS = {
  name: { value: '<name>', read: String, help: "the service's name" },
  on: { value: '<subject>', read: subjects, help: 'post these events to it; may be repeated, and may hold * or >' },
  emits: {
    value: '<subject>',
    read: exactSubjects,
    fallback: '',
    help: 'it may answer with these events; may be repeated',
  },
  gates: {
    value: '[subject]',
    read: (text: string) => (isOnOrOff(text) ? onOrOff(text) : exactSubjects(text)),
    help: 'these events wait for its approval; may be repeated (with no subject: those of --on that can have gates)',
  },
  target: { value: '<url>', read: httpUrl, help: 'where to post' },
  format: {
    value: '<format>',
    read: oneOf('cloudevents', 'eventgrid'),
    fallback: 'cloudevents',
    help: 'cloudevents or eventgrid',
  },
  concurrency: { value: '<n>', read: integer(1, 1000), fallback: '8', help: 'requests at once, over all subjects' },
  timeout: { value: '<time>', read: timeout, fallback: '30s', help: 'for each request' },
  // No fallback: only an explicit `history` also covers a subject that is added later.
  startFrom: {
    value: '<when>',
    read: oneOf('history', 'now'),
    help: 'history or now (default: history at the first start, and now for a subject added later)',
  },
} satisfies SettingTable;

function missing(name: string): never {
  throw new UserError(`The ambassador needs ${flagOf(name)} (or ${variableOf(name)}).`);
}

/** Each option comes from its flag, or else from its variable. */
export function readOptions(flags: Record<string, unknown>, env: NodeJS.ProcessEnv) {
  const { name, on, target, ...others } = readTable(OPTIONS, withFlags(env, flags));
  return {
    name: name ?? missing('name'),
    on: on ?? (Array.isArray(others.gates) ? [] : missing('on')),
    target: target ?? missing('target'),
    ...others,
  };
}
