import { clock, day, duration } from '../../../console/index.ts';
import type { DroneDetail } from '../../services/drone/views.ts';
import type { Closure } from '../fleet-data.ts';
import { DeliveryLink } from '../parts.tsx';

interface CalendarProps {
  /** One without a delivery holds the drone only for its way home. */
  reservations: (Omit<DroneDetail['reservations'][number], 'deliveryId'> & { deliveryId: string | undefined })[];
  closures: Closure[];
}

const HOUR = 3_600_000;

export function Calendar({ reservations, closures }: CalendarProps) {
  return (
    <>
      {[...new Set(reservations.map(({ from }) => day(from)))].map((name) => (
        <Day
          key={name}
          name={name}
          closures={closures}
          reservations={reservations.filter(({ from }) => day(from) === name)}
        />
      ))}
    </>
  );
}

/** The strip covers the whole hours in which the drone is busy that day. */
function Day({ name, reservations, closures }: CalendarProps & { name: string }) {
  const spans = reservations.map(({ deliveryId, from, to }) => ({
    deliveryId,
    from: Date.parse(from),
    to: Date.parse(to),
  }));
  const start = new Date(spans[0]?.from ?? 0).setMinutes(0, 0, 0);
  const length = Math.ceil(((spans.at(-1)?.to ?? 0) - start + 1) / HOUR) * HOUR;
  const share = (ms: number) => `${(ms / length) * 100}%`;
  const elapsed = Date.now() - start;
  const closed = closures
    .map(({ id, from, until }) => ({
      id,
      from: Math.max(Date.parse(from) - start, 0),
      to: Math.min(Date.parse(until) - start, length),
    }))
    .filter(({ from, to }) => from < to);
  return (
    <section class="day">
      <h3>{name}</h3>
      <div class="strip" aria-hidden="true">
        {closed.map(({ id, from, to }) => (
          <span key={id} class="closed" title="Closed" style={{ left: share(from), width: share(to - from) }} />
        ))}
        {spans.map(({ from, to }) => (
          <span key={from} style={{ left: share(from - start), width: share(to - from) }} />
        ))}
        {elapsed > 0 && elapsed < length && <i title="Now" style={{ left: share(elapsed) }} />}
      </div>
      <div class="hours" aria-hidden="true">
        {[0, 0.5, 1].map((part) => (
          <small key={part}>{clock(start + part * length)}</small>
        ))}
      </div>
      <ul>
        {spans.map(({ deliveryId, from, to }) => (
          <li key={from}>
            <span>
              {clock(from)} – {clock(to)} <small>{duration(to - from)}</small>
            </span>
            {deliveryId ? <DeliveryLink id={deliveryId} /> : <small>Returning</small>}
          </li>
        ))}
      </ul>
    </section>
  );
}
