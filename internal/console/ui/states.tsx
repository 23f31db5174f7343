// What a view shows when it has nothing, only a part, or an error.
import type { ComponentChildren } from 'preact';
import type { Gathered } from '../core/api.ts';
import { useDraft } from '../core/drafts.ts';
import { sentence } from '../core/format.ts';
import type { Poll } from '../core/poll.ts';
import { Icon, type IconName } from './icon.tsx';
import type { Tone } from './parts.tsx';

export const Empty = (props: { icon: IconName; title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <Icon name={props.icon} />
    <h2>{props.title}</h2>
    {props.children}
  </div>
);

export const Dismiss = ({ onClick }: { onClick(): void }) => (
  <button type="button" class="quiet dismiss" title="Dismiss" aria-label="Dismiss" onClick={onClick}>
    <Icon name="close" />
  </button>
);

interface BannerProps {
  tone: Tone;
  /** Names the occurrence that it tells of. The banner can then be dismissed, and stays away in this tab. */
  about?: string;
  children: ComponentChildren;
}

export function Banner({ tone, about, children }: BannerProps) {
  const [isDismissed, setDismissed] = useDraft<true>(`dismissed ${about}`);
  if (isDismissed) return null;
  return (
    <div class={`banner ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <Icon name={tone === 'bad' || tone === 'warn' ? 'warning' : tone === 'good' ? 'check' : 'clock'} />
      <div>{children}</div>
      {about && <Dismiss onClick={() => setDismissed(true)} />}
    </div>
  );
}

export const Failure = ({ error }: { error: Error | undefined }) =>
  error ? <Banner tone="bad">{sentence(error.message)}</Banner> : null;

const Incomplete = ({ unavailable = [] }: Gathered) =>
  unavailable.length > 0 ? (
    <Banner tone="warn">
      <strong>This is a partial answer.</strong> It lacks what is known only to {unavailable.join(', ')}, which did not
      answer.
    </Banner>
  ) : null;

interface LoadedProps<Data> {
  poll: Poll<Data | undefined>;
  /** Shown for a 404. */
  missing?: ComponentChildren;
  children: (data: Data) => ComponentChildren;
}

/** Renders a poll's data, or its loading or error state. After an error, earlier data stays, under a warning. */
export function Loaded<Data extends object>({ poll: { data, error }, missing, children }: LoadedProps<Data>) {
  if (data) {
    return (
      <>
        {error && (
          <Banner tone="warn">
            <strong>This is out of date.</strong> {sentence(error.message)} The console keeps trying.
          </Banner>
        )}
        <Incomplete unavailable={(data as Gathered).unavailable} />
        {children(data)}
      </>
    );
  }
  if (!error) return <div class="loading" role="status" aria-label="Loading" />;
  if (error.status === 404 && missing) return <>{missing}</>;
  return (
    <Empty icon="warning" title="This cannot be shown now">
      <p>{sentence(error.message)} The console keeps trying.</p>
    </Empty>
  );
}
