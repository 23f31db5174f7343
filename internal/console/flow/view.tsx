import { useContext } from 'preact/hooks';
import type { FlowGraph } from '../../platform/inspect/flow.ts';
import { get } from '../core/api.ts';
import { withLocalTimes } from '../core/format.ts';
import { usePoll } from '../core/poll.ts';
import { Statuses } from '../core/status-history.ts';
import { Heading } from '../ui/parts.tsx';
import { Banner, Loaded } from '../ui/states.tsx';
import { Graph } from './graph.tsx';
import { Selection } from './selection.tsx';

export function FlowView() {
  const statuses = useContext(Statuses);
  // Declarations change only when a service starts, which the status shows.
  const starts = statuses.data?.now.services.map(({ name, startedAt }) => name + startedAt).join();
  const flow = usePoll('flow', () => get<FlowGraph>('flow'), 60_000, starts);
  const data = flow.data && statuses.data && { flow: flow.data, statuses: statuses.data };
  return (
    <>
      <Heading title="Flow" about="The events between services, drawn from their own declarations. Select any part." />
      <Loaded poll={{ data, error: statuses.error ?? flow.error }}>
        {(loaded) => (
          <>
            <Graph {...loaded} />
            <ul class="line-legend" aria-label="Legend">
              <li>Events are flowing</li>
              <li class="warn">Messages are waiting</li>
              <li class="bad">Attempts are failing</li>
              <li class="plain">Only failure events</li>
            </ul>
            {loaded.statuses.now.attention.length > 0 && (
              <Banner tone="warn">
                {loaded.statuses.now.attention.map((concern) => (
                  <p key={concern}>{withLocalTimes(concern)}</p>
                ))}
              </Banner>
            )}
            <Selection {...loaded} />
          </>
        )}
      </Loaded>
    </>
  );
}
