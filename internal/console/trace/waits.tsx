import type { Wait } from '../../platform/inspect/trace.ts';
import { withLocalTimes } from '../core/format.ts';
import { link } from '../core/location.ts';
import { Ago, Badge, Card, type Tone } from '../ui/parts.tsx';

const REASONS: Record<string, [label: string, tone: Tone]> = {
  dead_lettered: ['Dead letter', 'bad'],
  not_running: ['Not running', 'bad'],
  broker_unreachable: ['No broker', 'bad'],
  unsent: ['Unsent', 'warn'],
  paused: ['Paused', 'warn'],
  retrying: ['Retrying', 'warn'],
  behind: ['Queued', 'info'],
  gate: ['Gate', 'info'],
  join: ['Join', 'plain'],
  timer: ['Timer', 'plain'],
};

const toneOf = (reason: string): Tone => REASONS[reason]?.[1] ?? 'plain';

/** What a key is waiting for. `labels` names the application's own reasons, which are otherwise shown as they are. */
export function Waits({ waits, labels = {} }: { waits: Wait[]; labels?: Record<string, string> }) {
  if (waits.length === 0) return null;
  const stuck = waits.some(({ reason }) => ['bad', 'warn'].includes(toneOf(reason)));
  return (
    <Card title={stuck ? 'Why is it stuck?' : 'What is it waiting for?'}>
      <ul class="waits">
        {waits.map(({ service, subject, eventId, reason, explanation, owes, since, due, deadLetterId }) => (
          <li key={`${service} ${reason} ${eventId ?? subject}`}>
            <Badge tone={toneOf(reason)}>{REASONS[reason]?.[0] ?? labels[reason] ?? reason}</Badge>
            <div>
              <p>
                <strong>{service}</strong> {withLocalTimes(explanation.replace(`${service} `, ''))}
              </p>
              <small>
                Began <Ago time={since} />
                {due && (
                  <>
                    {' · due '}
                    <Ago time={due} />
                  </>
                )}
                {owes.length > 0 &&
                  ` · ${reason === 'timer' || reason === 'join' ? 'may then emit' : 'owes'} ${owes.join(' or ')}`}
              </small>
            </div>
            {deadLetterId && (
              <a class="button" href={link('deadletters', deadLetterId)}>
                Repair
              </a>
            )}
          </li>
        ))}
      </ul>
    </Card>
  );
}
