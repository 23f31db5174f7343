import { useState } from 'preact/hooks';
import type { Hop } from '../../observe/trace.ts';
import { counted, duration, moment } from '../core/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Json } from '../ui/json.tsx';
import { Badge, Card } from '../ui/parts.tsx';
import { Empty } from '../ui/states.tsx';

const DEEPEST_INDENT = 8;

/** The causal tree. Each event stands under the one that caused it, with the time that hop took. */
export function Timeline({ hops }: { hops: Hop[] }) {
  const slowest = Math.max(...hops.map(({ sinceParentMs }) => sinceParentMs ?? 0), 1);
  return (
    <Card title="Timeline" aside={<small>{counted(hops.length, 'event')}, each under its cause</small>}>
      {hops.length === 0 ? (
        <Empty icon="clock" title="No events to show">
          <p>Events are kept for the retention period, and a delivery outlives them.</p>
        </Empty>
      ) : (
        <ol class="timeline">
          {hops.map((hop) => (
            <Entry key={hop.id} hop={hop} slowest={slowest} />
          ))}
        </ol>
      )}
    </Card>
  );
}

function Entry({ hop, slowest }: { hop: Hop; slowest: number }) {
  const [open, setOpen] = useState(false);
  const { type, service, time, depth, sinceParentMs: took, sent } = hop;
  return (
    <li class={depth === 0 ? 'root' : ''} style={{ '--depth': Math.min(depth, DEEPEST_INDENT) }}>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span class="event">
            <span class="mono">{type}</span> <small class="wide">{service}</small>{' '}
            {!sent && <Badge tone="warn">Unsent</Badge>}
          </span>
          <span class="took wide">{took !== null && <i style={{ width: `${(took / slowest) * 100}%` }} />}</span>
          <time class="number" dateTime={time} title={time}>
            {took === null ? moment(time) : `+${duration(took)}`}
          </time>
          <Icon name="next" />
        </summary>
        {open && <Json value={hop.event} />}
      </details>
    </li>
  );
}
