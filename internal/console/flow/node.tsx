import { brief, rate } from '../core/format.ts';
import { link } from '../core/location.ts';
import { HISTORY, healthIn, rateOf, ratesOf, type StatusHistory } from '../core/status-history.ts';
import { condition, emitted, handled } from './figures.ts';
import { NODE } from './layout.ts';

const LONGEST_NAME = 17;
const INSET = 14;
const SPARK_HEIGHT = 14;

interface NodeProps {
  name: string;
  x: number;
  y: number;
  roles: string[];
  selected: boolean;
  statuses: StatusHistory;
}

export function ServiceNode({ name, x, y, roles, selected, statuses }: NodeProps) {
  const health = healthIn(statuses.now, name);
  const { tone, label } = condition(health);
  const figures = [
    ['in', rate(rateOf(statuses, name, handled))],
    ['out', rate(rateOf(statuses, name, emitted))],
    ['lag', brief(health?.lag ?? 0)],
  ];
  const activity = ratesOf(statuses, name, (service) => (handled(service) ?? 0) + (emitted(service) ?? 0));
  return (
    <a class={`node ${tone}`} href={link('flow', '', { service: selected ? '' : name })} aria-current={selected}>
      <g transform={`translate(${x - NODE.width / 2} ${y - NODE.height / 2})`}>
        <rect {...NODE} rx={10} />
        <path class="spark" d={sparkline(activity)} />
        <text class="name" x={INSET} y={25}>
          {name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name}
        </text>
        <text class="roles" x={NODE.width - 8} y={12}>
          {roles.join(', ')}
        </text>
        <circle cx={INSET + 3} cy={39} r={3} />
        <text class="condition" x={INSET + 11} y={43}>
          {label}
        </text>
        {figures.map(([what, figure], i) => (
          <text key={what} x={INSET + i * 54} y={65}>
            {what}
            <tspan class="figure" x={INSET + i * 54} dy={15}>
              {figure}
            </tspan>
          </text>
        ))}
      </g>
    </a>
  );
}

/** Recent rates, as bars along the bottom of the node, with the newest at the right. */
function sparkline(values: number[]): string {
  const most = Math.max(...values, 0.1);
  const step = (NODE.width - 2 * INSET) / (HISTORY - 1);
  const bars = Array.from({ length: HISTORY }, (_, age) => {
    const height = 1 + ((values.at(-1 - age) ?? 0) / most) * (SPARK_HEIGHT - 1);
    return `M${NODE.width - INSET - age * step} ${NODE.height - 10}v${-height}`;
  });
  return bars.join('');
}
