import { useState } from 'preact/hooks';
import type { Hop } from '../../platform/inspect/trace.ts';
import { counted, duration, moment } from '../core/format.ts';
import { Icon } from '../ui/icon.tsx';
import { Json } from '../ui/json.tsx';
import { Badge, Card } from '../ui/parts.tsx';
import { Empty } from '../ui/states.tsx';

/** Lays the tree out like a commit graph: an event's last effect stays in its lane, and the others branch off. */
function inLanes(hops: Hop[]) {
  const lastEffects = new Map(hops.map(({ parentId, id }) => [parentId, id]));
  const lanes = new Map<string | null, number>();
  return hops.map((hop) => {
    const { id, parentId } = hop;
    const joint = parentId === null ? 'root' : lastEffects.get(parentId) === id ? 'straight' : 'branch';
    const lane = (lanes.get(parentId) ?? 0) + Number(joint === 'branch');
    lanes.set(id, lane);
    return { hop, lane, shape: lastEffects.has(id) ? `${joint} cause` : joint };
  });
}

/** The causal tree. Each event hangs from the one that caused it, with the time that hop took. */
export function Timeline({ hops }: { hops: Hop[] }) {
  const slowest = Math.max(...hops.map(({ sinceParentMs }) => sinceParentMs ?? 0), 1);
  return (
    <Card title="Timeline" aside={<small>{counted(hops.length, 'event')}</small>}>
      {hops.length === 0 ? (
        <Empty icon="clock" title="No events to show">
          <p>Events are kept only for the retention period.</p>
        </Empty>
      ) : (
        <ol class="timeline">
          {inLanes(hops).map((entry) => (
            <Entry key={entry.hop.id} {...entry} slowest={slowest} />
          ))}
        </ol>
      )}
    </Card>
  );
}

function Entry({ hop, lane, shape, slowest }: { hop: Hop; lane: number; shape: string; slowest: number }) {
  const [open, setOpen] = useState(false);
  const { type, service, time, sinceParentMs: took, sent } = hop;
  const { status } = (hop.event.data ?? {}) as { status?: unknown };
  return (
    <li class={shape} style={{ '--lane': lane }}>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <span class="event">
            <span class="mono">{type}</span>{' '}
            <small class="wide">
              by {service}
              {typeof status === 'string' && `, now ${status}`}
            </small>{' '}
            {!sent && <Badge tone="warn">Unsent</Badge>}
          </span>
          <span class="took wide">{took !== null && <i style={{ width: `${(took / slowest) * 100}%` }} />}</span>
          <time class="number" dateTime={time} title={moment(time)}>
            {took === null ? moment(time) : `+${duration(took)}`}
          </time>
          <Icon name="next" />
        </summary>
        {open && <Json text={JSON.stringify(hop.event, null, 2)} />}
      </details>
    </li>
  );
}
