import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from 'preact/hooks';
import { refusal } from '../core/api.ts';
import { address, link } from '../core/location.ts';
import { Statuses, useStatusHistory } from '../core/status-history.ts';
import { Empty, Failure } from '../ui/states.tsx';
import type { View } from '../ui/view.ts';
import { Bar } from './bar.tsx';
import { KeyPrompt } from './key-prompt.tsx';
import { Notices } from './notices.tsx';
import { usePosition } from './position.ts';
import { useShortcuts } from './shortcuts.ts';
import { type LoadedViews, messageOf } from './views.tsx';

export const App = (loaded: LoadedViews) => (
  <>
    {refusal.value ? (
      <main>
        <KeyPrompt refusal={refusal.value} />
      </main>
    ) : (
      <Console {...loaded} />
    )}
    <Notices />
  </>
);

function Console({ views, loadError }: LoadedViews) {
  const { view, id } = address.value;
  const shown = views.find(({ name }) => name === view);
  const statuses = useStatusHistory();
  const main = useRef<HTMLElement>(null);
  useShortcuts(views.map(({ name }) => name));

  usePosition(main);
  useLayoutEffect(() => {
    document.title = [id, shown?.title, 'Quadrille'].filter(Boolean).join(' · ');
  }, [view, id]);

  return (
    <Statuses.Provider value={statuses}>
      <Bar views={views} statuses={statuses} />
      <main class="stack" ref={main} tabIndex={-1}>
        <Failure error={loadError} />
        {shown ? (
          <ErrorBoundary key={view} view={shown} id={id} />
        ) : (
          <Empty icon="search" title="There is no such view">
            <a href={link('flow')}>Show the flow</a>
          </Empty>
        )}
      </main>
    </Statuses.Provider>
  );
}

/** Shows a view, or the error that it threw, until the address changes. */
function ErrorBoundary({ view, id }: { view: View; id: string }) {
  const [error, reset] = useErrorBoundary((thrown) => reportError(thrown));
  useEffect(() => reset, [address.value]);
  if (error) return <Failure error={new Error(`this view failed: ${messageOf(error)}`)} />;
  return <view.component id={id} />;
}
