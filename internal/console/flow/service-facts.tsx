import type { FlowGraph } from '../../platform/inspect/flow.ts';
import type { ServiceHealth } from '../../platform/inspect/status.ts';
import { count, counted, withLocalTimes } from '../core/format.ts';
import { Ago, Facts } from '../ui/parts.tsx';
import { CopyDetails } from './copies.tsx';

type Service = FlowGraph['services'][number];

const lines = (texts: string[] = []) => texts.length > 0 && texts.map((text) => <p key={text}>{text}</p>);

/** What there is to say of a service besides its events. */
export function ServiceFacts({ service, health }: { service: Service; health: ServiceHealth | undefined }) {
  const { awaited = [], gauges = [], attention = [], copies = [] } = health ?? {};
  const schedules = service.handlers.flatMap(({ trigger, schedule }) => {
    const runs = health?.triggers[trigger]?.handled;
    const since = runs ? `; ${counted(runs, 'run')} since the service started` : '';
    return schedule ? `${trigger.replace('timer:', '')}: ${schedule}${since}` : [];
  });
  return (
    <Facts
      of={{
        Attention: lines(attention.map(withLocalTimes)),
        Copies: copies.length > 0 && copies.map((copy) => <CopyDetails key={copy.id} copy={copy} />),
        'Replaced by': service.replacement,
        'Gate for': service.gates?.join(', '),
        'Yet to answer':
          awaited.length > 0 &&
          awaited.map(({ type, count: held, capped, since }) => (
            <p key={type}>
              {capped && 'At least '}
              {counted(held, `${type} event`)}, the oldest <Ago time={since} />
            </p>
          )),
        Schedules: lines(schedules),
        Reports: lines(gauges.map(({ help, value }) => `${help.replace(/\.$/, '')}: ${count(value)}`)),
      }}
    />
  );
}
