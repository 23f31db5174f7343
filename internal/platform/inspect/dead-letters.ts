// Dead letters stay in the store of the service that made them. This is the view across all services.
import type { DeadLetter, LetterOutcome } from '../../runtime/admin/dead-letter-operations.ts';
import { Rejection, Unavailable } from '../../runtime/api/errors.ts';
import type { Directory, Gathered } from './directory.ts';
import { pageOf } from './page.ts';

export interface LetterFilter {
  service?: string | undefined;
  cause?: string | undefined;
}

/** From a count or a letter of one service. It leaves out whatever has failed since that was read. */
type AsOf = { asOf?: string | undefined };

const PAGE = 500;

async function servicesIn(directory: Directory, { service }: LetterFilter = {}): Promise<string[]> {
  const names = await directory.serviceNames();
  if (service === undefined) return names;
  const name = service === 'gateway' ? (directory.gatewayService ?? service) : service;
  if (names.includes(name)) return [name];
  if (!directory.bus.connected) throw new Unavailable('the broker is unreachable');
  const message = `service: ${JSON.stringify(service.slice(0, 60))} is not one of ${names.join(', ')}`;
  throw new Rejection(message, { field: 'service' });
}

/** Newest first. */
export async function listDeadLetters(
  directory: Directory,
  filter: LetterFilter & { replaying?: boolean | undefined },
  limit: number,
  cursor?: string,
) {
  const wanted = { cause: filter.cause, replaying: filter.replaying, before: cursor, limit: limit + 1 };
  const { answers, unavailable } = await directory.gather('listLetters', wanted, await servicesIn(directory, filter));
  return {
    ...pageOf(
      answers.flatMap(({ answer }) => answer),
      limit,
    ),
    unavailable,
  };
}

/** The true totals, of one cause or of all, in each service that has any. `replaying` is always of all causes. */
export async function countDeadLetters(directory: Directory, filter: LetterFilter = {}) {
  const { answers, unavailable } = await directory.gather(
    'countLetters',
    { cause: filter.cause },
    await servicesIn(directory, filter),
  );
  const services = answers.map(({ service, answer }) => ({ service, ...answer }));
  return { services: services.filter(({ count, replaying }) => count + replaying > 0), unavailable };
}

/** Each service's largest groups, and its totals. */
export async function groupDeadLetters(directory: Directory) {
  const names = await servicesIn(directory);
  const [{ answers, unavailable }, totals] = await Promise.all([
    directory.gather('groupLetters', {}, names),
    countDeadLetters(directory),
  ]);
  const items = answers.flatMap(({ service, answer }) => answer.map((group) => ({ service, ...group })));
  return {
    items: items.sort((a, b) => b.count - a.count),
    services: totals.services,
    unavailable: [...new Set([...unavailable, ...totals.unavailable])],
  };
}

export const showDeadLetter = async (directory: Directory, id: string): Promise<DeadLetter> =>
  theOne(id, await directory.gather('showLetter', { id }, await servicesIn(directory)));

/** Also of a letter that has lately been replayed or dropped. */
export const outcomeOfDeadLetter = async (directory: Directory, id: string): Promise<LetterOutcome> =>
  theOne(id, await directory.gather('letterOutcome', { id }, await servicesIn(directory)));

/** `edited` replaces the event's data. It is checked at once, and the original stays until the replay succeeds. */
export const replayDeadLetter = async (
  directory: Directory,
  id: string,
  { edited, asOf }: AsOf & { edited?: unknown } = {},
) => theOne(id, await directory.gather('replayLetter', { id, edited, asOf }, await servicesIn(directory)));

export const dropDeadLetter = async (directory: Directory, id: string, { asOf }: AsOf = {}) =>
  theOne(id, await directory.gather('dropLetter', { id, asOf }, await servicesIn(directory)));

/** Replays or drops all that match, a page at a time so that no service is held up. */
export async function settleDeadLetters(directory: Directory, action: 'replay' | 'drop', filter: LetterFilter & AsOf) {
  const settled = { count: 0, unavailable: [] as string[] };
  for (const service of await servicesIn(directory, filter)) {
    let before: string | undefined;
    do {
      const page = await directory.gather(
        'settleLetters',
        { action, cause: filter.cause, asOf: filter.asOf, before, limit: PAGE },
        [service],
      );
      const answer = page.answers[0]?.answer;
      settled.count += answer?.count ?? 0;
      settled.unavailable.push(...page.unavailable);
      before = answer?.count === PAGE ? answer.last : undefined;
    } while (before);
  }
  return settled;
}

function theOne<T>(id: string, { answers, unavailable }: Gathered<T | null>): T {
  const found = answers.find(({ answer }) => answer)?.answer;
  if (found) return found;
  if (unavailable.length > 0)
    throw new Unavailable(`no running service has this dead letter; down: ${unavailable.join(', ')}`);
  throw new Rejection(`there is no dead letter ${JSON.stringify(id)}`, { code: 'not_found' });
}
