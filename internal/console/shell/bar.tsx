import { key, setKey } from '../core/api.ts';
import { count, sum } from '../core/format.ts';
import type { Live } from '../core/live.ts';
import { here, link } from '../core/location.ts';
import type { Pulse } from '../core/pulse.ts';
import { Icon } from '../ui/icon.tsx';
import { Badge } from '../ui/parts.tsx';
import { ThemeSwitch } from './theme.tsx';
import { VIEWS } from './views.tsx';

export function Bar({ pulse }: { pulse: Live<Pulse> }) {
  const letters = sum(pulse.data?.now.services.map(({ deadLetters }) => deadLetters ?? 0) ?? []);
  return (
    <header class="bar">
      <a class="brand" href={link('flow')}>
        <img src="console/icon.svg" width={26} height={26} alt="" /> Quadrille
      </a>
      <nav aria-label="Views">
        {VIEWS.map(({ name, title, icon }, i) => (
          <a key={name} href={link(name)} aria-current={name === here.value.view && 'page'} title={`Press ${i + 1}`}>
            <Icon name={icon} /> {title} {name === 'deadletters' && letters > 0 && <b>{count(letters)}</b>}
          </a>
        ))}
      </nav>
      <a href={link('flow')} title={pulse.data?.now.attention.join('\n')}>
        <Health {...pulse} />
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

/** Reloading also forgets all that was read with it. */
function forgetKey(): void {
  setKey(null);
  location.reload();
}

function Health({ data, error }: Live<Pulse>) {
  if (error) return <Badge tone="bad">No connection</Badge>;
  if (!data) return <Badge tone="plain">Connecting</Badge>;
  if (!data.now.broker.reachable) return <Badge tone="bad">No broker</Badge>;
  return data.now.healthy ? <Badge tone="good">Healthy</Badge> : <Badge tone="warn">Needs attention</Badge>;
}
