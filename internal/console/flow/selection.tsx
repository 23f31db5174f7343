import { useEffect, useRef } from 'preact/hooks';
import type { FlowGraph } from '../../platform/inspect/flow.ts';
import { address, link } from '../core/location.ts';
import { healthIn, type StatusHistory } from '../core/status-history.ts';
import { Badge, Card } from '../ui/parts.tsx';
import { EventTable } from './event-table.tsx';
import { condition } from './figures.ts';
import { ServiceFacts } from './service-facts.tsx';
import { ServiceTable } from './service-table.tsx';

/** The detail of whatever is selected in the graph, or else all the services. */
export function Selection({ flow, statuses }: { flow: FlowGraph; statuses: StatusHistory }) {
  const { query } = address.value;
  const card = useRef<HTMLDivElement>(null);
  // Under a tall graph, a selection would otherwise seem to do nothing.
  useEffect(() => {
    if (!address.peek().revisited && card.current && card.current.getBoundingClientRect().top > innerHeight - 100)
      card.current.scrollIntoView();
  }, [query]);

  const service = flow.services.find(({ name }) => name === query.service);
  const between = flow.edges.filter(({ from, to }) => from === query.from && to === query.to);
  if (!service && between.length === 0) return <ServiceTable flow={flow} statuses={statuses} />;

  const health = service && healthIn(statuses.now, service.name);
  const { tone, label } = condition(health);
  const title = service ? (
    <>
      {service.name} <Badge tone={tone}>{label}</Badge> <small>{service.summary}</small>
    </>
  ) : (
    `From ${query.from} to ${query.to}`
  );
  const links = (
    <>
      {health?.deadLetters ? (
        <a class="button" href={link('deadletters', '', { service: health.name })}>
          Its dead letters
        </a>
      ) : null}
      <a class="button" href={link('flow')}>
        All services
      </a>
    </>
  );
  const groups = service
    ? {
        Hears: flow.edges.filter(({ to }) => to === service.name),
        Emits: flow.edges.filter(({ from }) => from === service.name),
      }
    : { Event: between };
  return (
    <div class="selection" ref={card}>
      <Card title={title} aside={links}>
        {service && <ServiceFacts service={service} health={health} />}
        <EventTable groups={groups} flow={flow} statuses={statuses} />
      </Card>
    </div>
  );
}
