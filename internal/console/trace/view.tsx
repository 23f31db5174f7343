import type { Trace } from '../../platform/inspect/trace.ts';
import { get, path } from '../core/api.ts';
import { withLocalTimes } from '../core/format.ts';
import { link, navigate } from '../core/location.ts';
import { usePoll } from '../core/poll.ts';
import { Search } from '../ui/filters.tsx';
import { Badge, Heading } from '../ui/parts.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import type { View } from '../ui/view.ts';
import { Timeline } from './timeline.tsx';
import { Waits } from './waits.tsx';

/** A trace asks every service, so one that waits for nothing is refreshed less often. */
const pollInterval = (trace: Trace | undefined) => (trace?.waits.length ? 1000 : 3000);

export function TraceView({ id, views }: { id: string; views: View[] }) {
  const poll = usePoll(id, async () => (id ? get<Trace>(path`trace/${id}`) : undefined), pollInterval);
  const trace = poll.data;
  const related = views.filter((view) => trace && view.showsKey?.(trace));
  return (
    <>
      <Heading
        title={<>Trace {trace?.status && <Badge tone="plain">{trace.status}</Badge>}</>}
        about={withLocalTimes(trace?.summary ?? "One key's events, what caused each, and what it is waiting for.")}
      >
        {related.map(({ name, title }) => (
          <a key={name} class="button" href={link(name, id)}>
            Open in {title}
          </a>
        ))}
      </Heading>
      <div class="toolbar">
        <Search label="Key" value={id} maxLength={2048} onSearch={(key) => navigate(link('trace', key))} />
      </div>
      {id ? (
        <Loaded poll={poll} missing={<UnknownKey />}>
          {({ waits, hops }) => (
            <>
              <Waits waits={waits} />
              <Timeline hops={hops} />
            </>
          )}
        </Loaded>
      ) : (
        <Empty icon="search" title="Type a key">
          <p>An event's key is the id of the thing that it is about.</p>
        </Empty>
      )}
    </>
  );
}

const UnknownKey = () => (
  <Empty icon="search" title="Nothing is known of this key">
    <p>The search takes a whole key. Events are kept only for the retention period.</p>
  </Empty>
);
