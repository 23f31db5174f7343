import { dismiss, notices } from '../core/action.ts';
import { Dismiss } from '../ui/states.tsx';

/** A notice with several links stays, so that each can be visited. */
const followsOnlyLink = ({ target, currentTarget }: { target: EventTarget | null; currentTarget: Element }) =>
  target instanceof HTMLAnchorElement && currentTarget.querySelectorAll('a').length === 1;

export const Notices = () => (
  <div class="notices" role="status">
    {notices.value.map((notice) => (
      <div key={notice} class={notice.failed ? 'notice bad' : 'notice'} role={notice.failed ? 'alert' : undefined}>
        <div onClickCapture={(event) => followsOnlyLink(event) && dismiss(notice)}>{notice.content}</div>
        <Dismiss onClick={() => dismiss(notice)} />
      </div>
    ))}
  </div>
);
