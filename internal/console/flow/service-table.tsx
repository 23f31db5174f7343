import type { FlowGraph } from '../../platform/inspect/flow.ts';
import { duration } from '../core/format.ts';
import { link } from '../core/location.ts';
import type { StatusHistory } from '../core/status-history.ts';
import { Badge, Count } from '../ui/parts.tsx';
import { CopyList } from './copies.tsx';
import { condition, rolesOf } from './figures.ts';

const hasCopies = ({ services }: StatusHistory['now']) => services.some(({ copies }) => copies.length > 0);

export const ServiceTable = ({ flow, statuses: { now } }: { flow: FlowGraph; statuses: StatusHistory }) => (
  <div class="card">
    <table>
      <thead>
        <tr>
          <th>Service</th>
          <th>Condition</th>
          {hasCopies(now) && <th class="widest">Copies</th>}
          <th class="number">Lag</th>
          {['Redelivered', 'Retrying', 'Outbox', 'Dead letters', 'Memory', 'Up for'].map((name) => (
            <th key={name} class="number wide">
              {name}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {now.services.map((health) => {
          const { name, memoryBytes, startedAt } = health;
          const { tone, label } = condition(health);
          const declared = flow.services.find((other) => other.name === name);
          const others = {
            redelivered: <Count of={health.redelivered} tone="warn" />,
            retrying: <Count of={health.retrying} tone="warn" />,
            outbox: <Count of={health.outbox} />,
            deadLetters: <Count of={health.deadLetters} tone="bad" />,
            memory: memoryBytes ? `${Math.round(memoryBytes / 2 ** 20)} MiB` : '',
            age: startedAt && duration(Date.parse(now.time) - Date.parse(startedAt)),
          };
          return (
            <tr key={name}>
              <td class="clip rest">
                <a class="row-link" href={link('flow', '', { service: name })}>
                  {name}
                </a>{' '}
                <span class="toned info">{declared && rolesOf(declared).join(', ')}</span>
                <span class="muted wide summary">{declared?.summary}</span>
              </td>
              <td>
                <Badge tone={tone}>{label}</Badge>
              </td>
              {hasCopies(now) && (
                <td class="widest">
                  <CopyList copies={health.copies} />
                </td>
              )}
              <td class="number">
                <Count of={health.lag} />
              </td>
              {Object.entries(others).map(([column, figure]) => (
                <td key={column} class="number wide">
                  {figure}
                </td>
              ))}
            </tr>
          );
        })}
      </tbody>
    </table>
  </div>
);
