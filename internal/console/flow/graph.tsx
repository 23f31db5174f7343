import { useMemo } from 'preact/hooks';
import type { FlowGraph } from '../../platform/inspect/flow.ts';
import { brief, counted, rate } from '../core/format.ts';
import { address, link } from '../core/location.ts';
import type { StatusHistory } from '../core/status-history.ts';
import { useSize } from '../ui/size.ts';
import { bundlesOf } from './bundles.ts';
import { rolesOf, trafficOn } from './figures.ts';
import { LABEL, layOut } from './layout.ts';
import { ServiceNode } from './node.tsx';

const NARROW = 760;
/** The smallest readable scale. A graph that would need less scrolls instead. */
const SMALLEST_SCALE = 0.68;

export function Graph({ flow, statuses }: { flow: FlowGraph; statuses: StatusHistory }) {
  const [frame, [room]] = useSize<HTMLDivElement>();
  const upright = room < NARROW;
  const names = flow.services.map(({ name }) => name);
  const roles = new Map(flow.services.map((declared) => [declared.name, rolesOf(declared)]));
  const { width, height, nodes, edges } = useMemo(() => layOut(names, bundlesOf(flow), upright), [flow, upright]);
  const scale = Math.min(Math.max(room / width, SMALLEST_SCALE), 1);
  const { service, from, to } = address.value.query;

  const lines = edges.map((edge) => {
    const { bundle } = edge;
    const traffic = trafficOn(bundle.edges, statuses);
    const selected = bundle.from === from && bundle.to === to;
    const aside = service ? bundle.from !== service && bundle.to !== service : from && !selected;
    const tone = traffic.failing ? 'bad' : traffic.stalled ? 'warn' : traffic.rate > 0 ? 'busy' : 'idle';
    return { ...edge, ...traffic, selected, tone, look: `${tone} ${aside ? 'aside' : ''}` };
  });

  return (
    <div class="card graph" ref={frame}>
      {room > 0 && (
        <svg width={width * scale} height={height * scale} viewBox={`0 0 ${width} ${height}`} aria-label="Event flow">
          {['idle', 'busy', 'warn', 'bad'].map((tone) => (
            <marker key={tone} id={`arrow-${tone}`} class={tone} orient="auto" markerUnits="userSpaceOnUse">
              <path d="M1 0-8 4.5V-4.5z" />
            </marker>
          ))}
          {lines.map((line) => (
            <path
              key={line.bundle.id}
              class={`line ${line.look} ${line.bundle.progress === 0 ? 'undoing' : ''}`}
              d={line.path}
              stroke-width={1.25 + Math.log10(1 + (line.rate || 0)) / 2}
              marker-end={`url(#arrow-${line.tone})`}
            />
          ))}
          {nodes.map((node) => (
            <ServiceNode
              key={node.name}
              {...node}
              roles={roles.get(node.name) ?? []}
              statuses={statuses}
              selected={node.name === service}
            />
          ))}
          {lines.map(({ bundle, x, y, selected, look, ...traffic }) => (
            <a
              key={bundle.id}
              class={`label ${look}`}
              href={link('flow', '', selected ? {} : { from: bundle.from, to: bundle.to })}
              aria-current={selected}
              aria-label={`Events from ${bundle.from} to ${bundle.to}`}
            >
              <rect x={x - LABEL.width / 2} y={y - LABEL.height / 2} {...LABEL} rx={8} />
              <text class="figure" x={x} y={y - 3}>
                {rate(traffic.rate)}
              </text>
              <text x={x} y={y + 12}>
                {traffic.failing
                  ? 'failing'
                  : traffic.stalled
                    ? `lag ${brief(traffic.lag)}`
                    : counted(bundle.edges.length, 'event')}
              </text>
            </a>
          ))}
        </svg>
      )}
    </div>
  );
}
