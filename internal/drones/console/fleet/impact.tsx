// What a change of the fleet did to bookings, or would do.
import { type ComponentChildren, count, counted, moment, sentence } from '../../../console/index.ts';
import type { Impact } from '../../services/drone/scheduling/impact.ts';
import { DeliveryLink } from '../parts.tsx';
import { refusal } from '../requests.ts';

const MAX_LISTED = 100;

const WORDS = {
  done: {
    none: 'No booking is affected.',
    flights: 'changed in the air',
    failed: 'failed',
    waiting: 'left waiting for a drone',
    moved: 'moved',
  },
  preview: {
    none: 'No booking would be affected.',
    flights: 'would change in the air',
    failed: 'would fail',
    waiting: 'would wait for a drone',
    moved: 'would move',
  },
};

type FlightChange = NonNullable<Impact['flights']>[number];

const IN_THE_AIR: Record<FlightChange['change'], string> = {
  recalled: 'turns back before the pickup',
  rerouted: 'takes another path',
  bringsBack: 'brings the package back to its depot',
};

const lineOf = ({ deliveryId, droneId, change, hazard }: FlightChange) => ({
  deliveryId,
  text: `is in the air: ${droneId} ${IN_THE_AIR[change]}.${hazard ? ` It has no lawful way home. ${sentence(hazard)}` : ''}`,
});

interface ImpactProps {
  of: Impact;
  tense?: keyof typeof WORDS;
  /** What the change was. */
  children?: ComponentChildren;
}

export function ImpactReport({ of, tense = 'done', children }: ImpactProps) {
  const words = WORDS[tense];
  const { flights = [] } = of;
  const totals = (['failed', 'waiting', 'moved'] as const)
    .filter((kind) => of[kind].length > 0)
    .map((kind) => `${counted(of[kind].length, 'booking')} ${words[kind]}.`);
  if (flights.length > 0) totals.unshift(`${counted(flights.length, 'flight')} ${words.flights}.`);
  const lines = [
    ...flights.map(lineOf),
    ...of.failed.map(({ deliveryId, failure }) => ({ deliveryId, text: `fails: ${sentence(failure.message)}` })),
    ...of.waiting.map(({ deliveryId, until }) => ({ deliveryId, text: `waits until ${moment(until)}` })),
    ...of.moved.map(({ deliveryId, droneId, pickupETA }) => ({
      deliveryId,
      text: `goes with ${droneId}, pickup ${moment(pickupETA)}`,
    })),
  ];
  return (
    <div class="impact">
      <strong>{children}</strong> {totals.join(' ') || words.none}
      {lines.length > 0 && (
        <ul>
          {lines.slice(0, MAX_LISTED).map(({ deliveryId, text }) => (
            <li key={deliveryId + text}>
              <DeliveryLink id={deliveryId} /> {text}
            </li>
          ))}
          {lines.length > MAX_LISTED && <li>and {count(lines.length - MAX_LISTED)} more</li>}
        </ul>
      )}
    </div>
  );
}

/** Of several changes in turn, each booking's last outcome. */
export function combined(impacts: Impact[]): Impact {
  const all = impacts.flatMap(({ moved, waiting, failed }) => [...moved, ...waiting, ...failed]);
  const last = new Set<object>(new Map(all.map((entry) => [entry.deliveryId, entry])).values());
  return {
    moved: impacts.flatMap(({ moved }) => moved).filter((entry) => last.has(entry)),
    waiting: impacts.flatMap(({ waiting }) => waiting).filter((entry) => last.has(entry)),
    failed: impacts.flatMap(({ failed }) => failed).filter((entry) => last.has(entry)),
  };
}

/** Bookings keep coming while a preview is read. None may fail, and no flight may be left with a hazard, that it did not show. */
export function refuseIfWorse(previewed: Impact, now: Impact): void {
  const shown = new Set(previewed.failed.map(({ deliveryId }) => deliveryId));
  const further = now.failed.filter(({ deliveryId }) => !shown.has(deliveryId)).length;
  if (further > 0) throw refusal(`nothing was changed, as ${counted(further, 'more booking')} would now fail`);
  const atRisk = ({ flights = [] }: Impact) => flights.filter(({ hazard }) => hazard).map(({ droneId }) => droneId);
  const drone = atRisk(now).find((id) => !atRisk(previewed).includes(id));
  if (drone) throw refusal(`nothing was changed, as ${drone} would now have no lawful way home`);
}
