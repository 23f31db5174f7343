import { type Gathered, send } from '../core/api.ts';
import { count, counted } from '../core/format.ts';
import { link } from '../core/location.ts';
import { DialogButton } from '../ui/dialog.tsx';

interface Counted {
  service: string;
  cause: string | undefined;
  count: number;
  asOf: string;
}

/** Each dialog acts on the letters that were counted when it opened, and on none that has failed since. */
export function GroupActions({ service, cause, count: total, asOf }: Counted) {
  async function settle(action: 'replay' | 'drop', done: string): Promise<string> {
    const body = { service, cause, asOf };
    const settled = await send<Gathered & { count: number }>('POST', `deadletters/groups/${action}`, body);
    const report = `${done} ${counted(settled.count, 'dead letter')}`;
    if (settled.unavailable) throw new Error(`${report} or more, and then ${service} did not answer`);
    const missed = total - settled.count;
    return missed > 0 ? `${report}. The other ${count(missed)} had been replayed or dropped meanwhile.` : `${report}.`;
  }

  const replay = async () => (
    <>
      {await settle('replay', 'Replaying')}{' '}
      <a href={link('deadletters', '', { service, replaying: 'true' })}>Follow the replays</a>
    </>
  );

  const letters = counted(total, 'dead letter');
  const which = cause && <pre class="code">{cause}</pre>;
  return (
    <>
      <DialogButton
        frozen
        icon="replay"
        label="Replay all"
        title={`Replay ${letters}?`}
        confirm="Replay them"
        act={replay}
      >
        {which}
        <p>Only {service} handles them again. Any that fail again come back here.</p>
      </DialogButton>
      <DialogButton
        frozen
        danger
        icon="close"
        label="Drop all"
        title={`Drop ${letters}?`}
        confirm="Drop them"
        act={() => settle('drop', 'Dropped')}
      >
        {which}
        <p>They are deleted for good, and {service} will never handle them. Any that fail from now on are kept.</p>
      </DialogButton>
    </>
  );
}
