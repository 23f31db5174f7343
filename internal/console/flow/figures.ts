// The live figures of services and of the edges between them.
import type { FlowEdge, FlowGraph } from '../../platform/inspect/flow.ts';
import type { ServiceHealth } from '../../platform/inspect/status.ts';
import { brief, counted, sum } from '../core/format.ts';
import { type Counter, healthIn, rateOf, type StatusHistory } from '../core/status-history.ts';
import type { Tone } from '../ui/parts.tsx';

/** Some lag is normal under load. It is marked once a message has waited this long. */
const NOTABLE_WAIT = 5000;

/** Events only: the calls that a service answers would count the console's own. */
export const handled: Counter = ({ consumers, triggers }) =>
  sum(consumers.flatMap(({ subjects }) => subjects).map((subject) => triggers[subject]?.handled ?? 0));
export const emitted: Counter = (service) => sum(Object.values(service.emitted));

export function condition(health: ServiceHealth | undefined): { tone: Tone; label: string } {
  if (!health || health.state === 'unknown') return { tone: 'plain', label: 'Unknown' };
  if (health.state === 'down') return { tone: 'bad', label: 'Not running' };
  if (health.trouble) return { tone: 'bad', label: 'Cannot work' };
  if (health.deadLetters) return { tone: 'bad', label: counted(health.deadLetters, 'dead letter') };
  if (health.retrying) return { tone: 'warn', label: `Retrying ${health.retrying}` };
  if (health.paused.length > 0) return { tone: 'warn', label: 'Paused' };
  const roles = health.copies.map(({ role }) => role);
  if (roles.includes('active') && !roles.includes('standby')) return { tone: 'warn', label: 'No standby' };
  if (health.attention.length > 0) return { tone: 'warn', label: 'Needs attention' };
  const held = sum(health.awaited.map(({ count }) => count));
  if (held > 0)
    return { tone: 'info', label: `${brief(held)}${health.awaited.some(({ capped }) => capped) ? '+' : ''} to answer` };
  return health.state === 'asleep' ? { tone: 'plain', label: 'Asleep' } : { tone: 'good', label: 'Running' };
}

/** Of edges that all lead to one service. A consumer's lag counts once, on the subject that has waited longest. */
export function trafficOn(edges: FlowEdge[], statuses: StatusHistory) {
  const to = edges[0]?.to ?? null;
  const subscriber = healthIn(statuses.now, to);
  const triggers = [...new Set(edges.flatMap(({ trigger }) => trigger ?? []))];
  const consumers =
    subscriber?.consumers.filter(({ waitingOn, subject }) => triggers.includes(waitingOn ?? subject)) ?? [];
  const tally = (what: 'handled' | 'failed' | 'deadLettered') => (service: ServiceHealth) =>
    sum(triggers.map((trigger) => service.triggers[trigger]?.[what] ?? 0));

  const rates = edges.map(({ from, type }) =>
    from ? rateOf(statuses, from, (service) => service.emitted[type]) : rateOf(statuses, to, tally('handled')),
  );
  const lag = sum(consumers.map(({ pending, unacked }) => pending + unacked));
  const overdue = Date.parse(statuses.now.time) - NOTABLE_WAIT;
  return {
    rate: sum(rates),
    lag,
    stalled: consumers.some(({ waitingSince }) => waitingSince && Date.parse(waitingSince) < overdue),
    failing: rateOf(statuses, to, tally('failed')) + rateOf(statuses, to, tally('deadLettered')) > 0,
    failed: subscriber ? tally('failed')(subscriber) : 0,
    deadLettered: subscriber ? tally('deadLettered')(subscriber) : 0,
  };
}

/** The marks that set a service apart. */
export const rolesOf = ({ gates, replacement }: FlowGraph['services'][number]): string[] => [
  ...(gates?.length ? ['gate'] : []),
  ...(replacement ? ['replaced'] : []),
];
