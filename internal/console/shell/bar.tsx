import { key, setKey } from '../core/api.ts';
import { discardDrafts } from '../core/drafts.ts';
import { count, sum, withLocalTimes } from '../core/format.ts';
import { address, link } from '../core/location.ts';
import type { Poll } from '../core/poll.ts';
import type { StatusHistory } from '../core/status-history.ts';
import { Icon } from '../ui/icon.tsx';
import { Badge } from '../ui/parts.tsx';
import type { View } from '../ui/view.ts';
import { ThemeSwitch } from './theme.tsx';

export function Bar({ views, statuses }: { views: View[]; statuses: Poll<StatusHistory> }) {
  const letters = sum(statuses.data?.now.services.map(({ deadLetters }) => deadLetters ?? 0) ?? []);
  return (
    <header class="bar">
      <a class="brand" href={link('flow')}>
        <img src="console/icon.svg" width={26} height={26} alt="" /> Quadrille
      </a>
      <nav aria-label="Views">
        {views.map(({ name, title, icon = 'box' }, i) => (
          <a
            key={name}
            href={link(name)}
            aria-current={name === address.value.view && 'page'}
            title={i < 9 ? `Press ${i + 1}` : undefined}
          >
            <Icon name={icon} /> {title} {name === 'deadletters' && letters > 0 && <b>{count(letters)}</b>}
          </a>
        ))}
      </nav>
      <a href={link('flow')} title={statuses.data?.now.attention.map(withLocalTimes).join('\n')}>
        <Health {...statuses} />
      </a>
      <ThemeSwitch />
      {key.value && (
        <button type="button" class="quiet" title="Forget the key" aria-label="Forget the key" onClick={forgetKey}>
          <Icon name="key" />
        </button>
      )}
    </header>
  );
}

/** Reloads the page, to discard the data that was read with the key. Drafts go too. */
function forgetKey(): void {
  setKey(null);
  discardDrafts();
  location.reload();
}

function Health({ data, error }: Poll<StatusHistory>) {
  if (error) return <Badge tone="bad">No connection</Badge>;
  if (!data) return <Badge tone="plain">Connecting</Badge>;
  if (!data.now.broker.reachable) return <Badge tone="bad">No broker</Badge>;
  return data.now.healthy ? <Badge tone="good">Healthy</Badge> : <Badge tone="warn">Needs attention</Badge>;
}
