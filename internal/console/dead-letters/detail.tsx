import { useState } from 'preact/hooks';
import type { DeadLetter } from '../../runtime/admin/dead-letter-operations.ts';
import { useAction } from '../core/action.ts';
import { get, path, send } from '../core/api.ts';
import { count, moment } from '../core/format.ts';
import { address, link, navigate } from '../core/location.ts';
import { usePoll } from '../core/poll.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { Json } from '../ui/json.tsx';
import { Card, Facts, Heading } from '../ui/parts.tsx';
import { Banner, Empty, Failure, Loaded } from '../ui/states.tsx';
import { dataIn, indented, parseEdit } from './payload.ts';

export function DeadLetterDetail({ id }: { id: string }) {
  const poll = usePoll(id, () => get<DeadLetter>(path`deadletters/${id}`), 30_000);
  const list = link('deadletters', '', address.value.query);
  const missing = (
    <Empty icon="letter" title="This dead letter is not here">
      <p>
        It may have been replayed or dropped. <a href={list}>Show the others</a>
      </p>
    </Empty>
  );
  return (
    <Loaded poll={poll} missing={missing}>
      {(letter) => <Letter letter={letter} list={list} />}
    </Loaded>
  );
}

function Letter({ letter, list }: { letter: DeadLetter; list: string }) {
  const { id, service, subject, key } = letter;
  const [draft, setDraft] = useState<string>();
  const { busy, error, run } = useAction('Replay');
  const editing = draft !== undefined;

  async function replay() {
    await send('POST', path`deadletters/${id}/replay`, editing ? { data: parseEdit(draft) } : {});
    navigate(list);
    return `Replaying to ${service}. If it fails again, it comes back.`;
  }

  async function drop() {
    await send('DELETE', path`deadletters/${id}`);
    navigate(list);
    return 'Dropped.';
  }

  const toggle = (
    <button type="button" onClick={() => setDraft(editing ? undefined : indented(letter.payload, dataIn))}>
      {editing ? 'Discard the edit' : 'Edit'}
    </button>
  );

  return (
    <>
      <Heading title={subject} about={`Given up on by ${service}`} back={{ href: list, label: 'Dead letters' }}>
        <DialogButton danger icon="close" label="Drop" title="Drop this dead letter?" confirm="Drop it" act={drop}>
          <p>It is deleted for good, and {service} will never handle it.</p>
        </DialogButton>
        <button type="button" class="primary" aria-busy={busy} onClick={() => run(replay)}>
          <Icon name="replay" /> {editing ? 'Replay the edit' : 'Replay'}
        </button>
      </Heading>
      {error ? <Failure error={error} /> : <Banner tone="warn">{letter.reason}</Banner>}
      <div class="split">
        <Card title={editing ? 'Event data' : 'Payload'} aside={toggle}>
          <div class="padded">{editing ? <Editor draft={draft} onEdit={setDraft} /> : <Payload letter={letter} />}</div>
        </Card>
        <Card title="Details">
          <Facts
            of={{
              Service: <a href={link('flow', '', { service })}>{service}</a>,
              Trace: key && (
                <a class="mono" href={link('trace', key)}>
                  {key}
                </a>
              ),
              Attempts: letter.attempts,
              'Given up': moment(letter.time),
              Size: `${count(letter.size)} bytes`,
              'Event id': <span class="mono">{letter.eventId}</span>,
              'Letter id': <span class="mono">{id}</span>,
            }}
          />
        </Card>
      </div>
    </>
  );
}

const Editor = ({ draft, onEdit }: { draft: string; onEdit(text: string): void }) => (
  <>
    <textarea
      class="code"
      aria-label="Event data"
      rows={Math.min(Math.max(draft.split('\n').length + 1, 10), 28)}
      spellcheck={false}
      value={draft}
      onInput={({ currentTarget }) => onEdit(currentTarget.value)}
    />
    <small>It is checked against the event's schema, and sent as a new event caused by the original.</small>
  </>
);

const Payload = ({ letter: { payload, payloadBase64 } }: { letter: DeadLetter }) => (
  <>
    <Json text={payloadBase64 ?? indented(payload)} />
    {payloadBase64 && <small>It is not UTF-8, so it is shown in Base64.</small>}
  </>
);
