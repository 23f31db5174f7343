import { z } from 'zod';
import { isRejection, messageOf, UserError } from '../../runtime/api/errors.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import type { AppSettings } from '../app/application.ts';
import { readJsonFile } from '../config/input.ts';
import { integer, readFlag } from '../config/settings.ts';
import { print, printable, printJson, printTable } from '../config/terminal.ts';
import {
  countDeadLetters,
  dropDeadLetter,
  groupDeadLetters,
  type LetterFilter,
  listDeadLetters,
  replayDeadLetter,
  settleDeadLetters,
  showDeadLetter,
} from '../inspect/dead-letters.ts';
import type { Directory } from '../inspect/directory.ts';
import { counted } from '../inspect/words.ts';
import { describeOutcome, reportReplays } from './letter-outcomes.ts';

interface Options {
  json?: boolean;
  service?: string;
  cause?: string;
  all?: boolean;
  replaying?: boolean;
  count?: string;
  edit?: string;
  limit?: string;
  cursor?: string;
}

function noteReplaying(services: { replaying: number }[]): void {
  const total = services.reduce((sum, { replaying }) => sum + replaying, 0);
  if (total > 0) console.error(`Being replayed: ${total}. "quadrille deadletters list --replaying" shows them.`);
}

/** With `expected`, it acts on exactly that many, or on none. */
async function settleMatching(
  directory: Directory,
  action: 'replay' | 'drop',
  filter: LetterFilter,
  expected?: number,
) {
  const { services, unavailable } = await countDeadLetters(directory, filter);
  const found = services.reduce((sum, { count }) => sum + count, 0);
  if (expected !== undefined && found !== expected) {
    throw new UserError(`Nothing was done: found ${counted(found, 'dead letter')}, and --count is ${expected}.`);
  }
  const settled = { count: 0, unavailable };
  for (const { service, asOf } of services) {
    const part = await settleDeadLetters(directory, action, { ...filter, service, asOf });
    settled.count += part.count;
    settled.unavailable.push(...part.unavailable);
  }
  return settled;
}

function noteUnavailable(unavailable: string[]): void {
  if (unavailable.length > 0) console.error(`Not running, so left out: ${unavailable.join(', ')}.`);
}

export const listLetters = (
  { json, service, cause, replaying, limit = '100', cursor }: Options,
  settings: AppSettings,
) =>
  withAppDirectory(settings, async (directory) => {
    const page = await listDeadLetters(
      directory,
      { service, cause, replaying },
      readFlag('limit', limit, integer(1, 1000)),
      cursor,
    );
    if (json) return printJson(page);
    const rows = page.items.map((it) => [it.id, it.time, it.service, it.subject, it.attempts, it.reason.slice(0, 120)]);
    if (rows.length === 0) print(replaying ? 'None is being replayed.' : 'No dead letters.');
    else printTable(['ID', 'TIME', 'SERVICE', 'SUBJECT', 'ATTEMPTS', 'REASON'], rows);
    if (page.next) print(`For more: --cursor ${page.next}`);
    if (!replaying) noteReplaying((await countDeadLetters(directory, { service })).services);
    noteUnavailable(page.unavailable);
  });

export const groupLetters = ({ json }: Options, settings: AppSettings) =>
  withAppDirectory(settings, async (directory) => {
    const groups = await groupDeadLetters(directory);
    if (json) return printJson(groups);
    const rows = groups.items.map(({ count, service, cause }) => [count, service, cause]);
    for (const { service, count } of groups.services) {
      const others = groups.items.reduce(
        (left, group) => (group.service === service ? left - group.count : left),
        count,
      );
      if (others > 0) rows.push([others, service, '(other causes)']);
    }
    if (rows.length === 0) print('No dead letters.');
    else printTable(['COUNT', 'SERVICE', 'CAUSE'], rows);
    noteReplaying(groups.services);
    noteUnavailable(groups.unavailable);
  });

export const showLetter = (id: string, { json }: Options, settings: AppSettings) =>
  withAppDirectory(settings, async (directory) => {
    const letter = await showDeadLetter(directory, id).catch(async (error) => {
      if (!isRejection(error)) throw error;
      throw new UserError(`${id} ${await describeOutcome(directory, id)}`);
    });
    if (json) return printJson(letter);
    const fields = ['id', 'time', 'service', 'subject', 'key', 'attempts', 'reason'] as const;
    print(...fields.map((field) => `${field.padEnd(9)} ${letter[field] ?? '-'}`), '', ...letter.payload.split(/\r?\n/));
    if (letter.failedEdit) console.error(printable(`The last edit failed too: ${letter.failedEdit.reason}`));
    if (letter.replaying) console.error(printable(`It ${await describeOutcome(directory, id)}`));
    if (letter.payloadBase64)
      console.error('The payload is not UTF-8. With --json, payloadBase64 has its exact bytes.');
  });

export function settleLetters(action: 'replay' | 'drop', ids: string[], options: Options, settings: AppSettings) {
  const { json, all, service, cause, edit, count } = options;
  if (ids.length > 0 === Boolean(all || service || cause))
    throw new UserError(`Say what to ${action}: ids, or --service NAME, or --cause CAUSE, or --all.`);
  if (edit !== undefined && ids.length !== 1) throw new UserError('--edit takes exactly one dead letter.');
  if (count !== undefined && ids.length > 0) throw new UserError('--count goes with --service, --cause or --all.');
  const expected = count === undefined ? undefined : readFlag('count', count, integer(0, Number.MAX_SAFE_INTEGER));
  const edited = edit === undefined ? undefined : readJsonFile(edit, 'edited data', z.unknown());
  return withAppDirectory(settings, async (directory) => {
    const done = (total: number) => `${action === 'replay' ? 'Replaying' : 'Dropped'} ${counted(total, 'dead letter')}`;
    for (const [i, id] of ids.entries()) {
      await (action === 'replay' ? replayDeadLetter(directory, id, { edited }) : dropDeadLetter(directory, id)).catch(
        (error) => {
          if (i > 0) console.error(`${done(i)}, and stopped at the next.`);
          throw error;
        },
      );
    }
    const settled =
      ids.length > 0
        ? { count: ids.length, unavailable: [] }
        : await settleMatching(directory, action, { service, cause }, expected);
    if (settled.unavailable.length > 0) process.exitCode = 1;
    if (json) return printJson(settled);
    print(`${done(settled.count)}.`);
    // The replays are under way, so a service that stops answering now must not fail the command.
    if (action === 'replay')
      await reportReplays(directory, ids).catch((error) => console.error(printable(messageOf(error))));
    noteUnavailable(settled.unavailable);
  });
}
