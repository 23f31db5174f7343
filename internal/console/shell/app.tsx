import { useEffect, useRef } from 'preact/hooks';
import { notice } from '../core/action.ts';
import { refusal } from '../core/api.ts';
import { here, link } from '../core/location.ts';
import { usePulse } from '../core/pulse.ts';
import { Empty } from '../ui/states.tsx';
import { Bar } from './bar.tsx';
import { KeyPrompt } from './key-prompt.tsx';
import { useShortcuts } from './shortcuts.ts';
import { VIEWS } from './views.tsx';

export const App = () =>
  refusal.value ? (
    <main>
      <KeyPrompt refusal={refusal.value} />
    </main>
  ) : (
    <Console />
  );

function Console() {
  const { view, id } = here.value;
  const shown = VIEWS.find(({ name }) => name === view);
  const pulse = usePulse();
  const main = useRef<HTMLElement>(null);
  useShortcuts(VIEWS.map(({ name }) => name));

  useEffect(() => {
    document.title = [id, shown?.title, 'Quadrille'].filter(Boolean).join(' · ');
    // As after loading a page, the keyboard and screen readers start at the top of what is new.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [view, id]);

  return (
    <>
      <Bar pulse={pulse} />
      <main class="stack" ref={main} tabIndex={-1}>
        {shown?.render(id, pulse) ?? (
          <Empty icon="search" title="There is no such view">
            <a href={link('flow')}>Show the flow</a>
          </Empty>
        )}
      </main>
      <div class="notice" role="status">
        {notice.value}
      </div>
    </>
  );
}
