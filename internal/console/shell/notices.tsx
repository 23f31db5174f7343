import { dismiss, notices } from '../core/action.ts';
import { Dismiss } from '../ui/states.tsx';

export const Notices = () => (
  <div class="notices" role="status">
    {notices.value.map((notice) => (
      <div key={notice} class={notice.failed ? 'notice bad' : 'notice'} role={notice.failed ? 'alert' : undefined}>
        <div>{notice.content}</div>
        <Dismiss onClick={() => dismiss(notice)} />
      </div>
    ))}
  </div>
);
