import type { DeadLetter } from '../../runtime/admin/dead-letter-operations.ts';
import { get, type Page } from '../core/api.ts';
import { shortId, withLocalTimes } from '../core/format.ts';
import { address, link } from '../core/location.ts';
import { usePoll } from '../core/poll.ts';
import { NoRows, Pager } from '../ui/filters.tsx';
import { Ago, Card, Heading } from '../ui/parts.tsx';
import { useStableRows } from '../ui/stable-rows.ts';
import { Empty, Loaded } from '../ui/states.tsx';
import { GroupActions } from './group-actions.tsx';
import { type Grouped, Groups } from './groups.tsx';

const PAGE = 25;

export function DeadLetterList() {
  const poll = usePoll('groups', () => get<Grouped>('deadletters/groups'), 3000);
  return (
    <>
      <Heading
        title="Dead letters"
        about="Messages that a service has given up on. Each is kept until you settle it."
      />
      <Loaded poll={poll}>
        {(grouped) =>
          grouped.services.length > 0 ? (
            <div class="split reversed">
              <Groups {...grouped} />
              <Letters />
            </div>
          ) : (
            <div class="card">
              <Empty
                icon="check"
                title={grouped.unavailable ? 'None in the services that answered' : 'No dead letters'}
              >
                <p>A message lands here when it can never be handled, or has failed on every attempt.</p>
              </Empty>
            </div>
          )
        }
      </Loaded>
    </>
  );
}

function Letters() {
  const { service, cause, cursor, replaying } = address.value.query;
  const query = { service, cause, cursor, replaying, limit: PAGE };
  async function load() {
    const [{ items, next }, totals] = await Promise.all([
      get<Page<DeadLetter>>('deadletters', query),
      service && !replaying ? get<Pick<Grouped, 'services'>>('deadletters/count', { service, cause }) : undefined,
    ]);
    // The groups already say which services are missing.
    return { items, next, total: totals?.services[0] };
  }
  const poll = usePoll(JSON.stringify(query), load, 3000);
  const total = poll.data?.total;
  const which = replaying ? 'Being replayed' : cause ? 'One cause' : service ? 'All causes' : 'Newest first';
  return (
    <Card
      title={service ? `${which} in ${service}` : which}
      aside={total && total.count > 0 && <GroupActions {...total} cause={cause} />}
    >
      <Loaded poll={poll}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <Table letters={items} />
            ) : (
              <NoRows>
                <Empty icon="check" title={replaying ? 'None is being replayed now' : 'None are left here'}>
                  {replaying && <p>Any that failed again are back in their groups. The others have been handled.</p>}
                </Empty>
              </NoRows>
            )}
            <Pager next={next} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Table({ letters }: { letters: DeadLetter[] }) {
  const [body, rows] = useStableRows(letters);
  return (
    <table>
      <thead>
        <tr>
          <th>Message</th>
          <th class="wide">Service</th>
          <th class="widest">Key</th>
          <th class="number wide">Attempts</th>
          <th class="number">Given up</th>
        </tr>
      </thead>
      <tbody ref={body}>
        {rows.map(({ id, subject, reason, service, key, attempts, time, stale }) => (
          <tr key={id} class={stale ? 'stale' : undefined}>
            <td class="clip rest">
              <a class="row-link mono" href={link('deadletters', id, address.value.query)}>
                {subject}
              </a>
              <small class="clip">{stale ? 'No longer on this page' : withLocalTimes(reason)}</small>
            </td>
            <td class="wide">{service}</td>
            <td class="widest mono">{key && shortId(key)}</td>
            <td class="number wide">{attempts}</td>
            <td class="number muted">
              <Ago time={time} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
