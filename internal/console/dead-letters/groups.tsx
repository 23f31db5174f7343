import type { groupDeadLetters } from '../../platform/inspect/dead-letters.ts';
import { count, sum } from '../core/format.ts';
import { address, link } from '../core/location.ts';

export type Grouped = Awaited<ReturnType<typeof groupDeadLetters>>;

const totalOf = (groups: { count: number }[]) => sum(groups.map((group) => group.count));

export function Groups({ items, services }: Grouped) {
  const { query } = address.value;
  const to = (service?: string, cause?: string, replaying?: string) => ({
    href: link('deadletters', '', { service, cause, replaying }),
    'aria-current': query.service === service && query.cause === cause && query.replaying === replaying,
  });
  return (
    <nav class="card groups scroll" aria-label="Groups">
      <a {...to()}>
        <strong>All services</strong> <b>{count(totalOf(services))}</b>
      </a>
      {services
        .toSorted((a, b) => a.service.localeCompare(b.service))
        .map(({ service, count: total, replaying }) => {
          const causes = items.filter((group) => group.service === service);
          const others = total - totalOf(causes);
          return (
            <div key={service}>
              <a {...to(service)}>
                <strong>{service}</strong> <b>{count(total)}</b>
              </a>
              {replaying > 0 && (
                <a {...to(service, undefined, 'true')}>
                  <span class="toned info">Being replayed</span> <b>{count(replaying)}</b>
                </a>
              )}
              {causes.map((group) => (
                <a key={group.cause} class="cause" title={group.cause} {...to(service, group.cause)}>
                  <Cause text={group.cause} /> <b>{count(group.count)}</b>
                </a>
              ))}
              {others > 0 && (
                <p class="muted">
                  Other causes <span>{count(others)}</span>
                </p>
              )}
            </div>
          );
        })}
    </nav>
  );
}

/** A cause is a subject and a reason, unless the handler has named it. */
function Cause({ text }: { text: string }) {
  const [, subject, reason] = /^(\S+): (.*)$/s.exec(text) ?? [];
  if (!subject) return <span>{text}</span>;
  return (
    <span>
      <span class="mono">{subject}</span> <small>{reason}</small>
    </span>
  );
}
