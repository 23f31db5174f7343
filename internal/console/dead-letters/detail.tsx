import type { DeadLetter, LetterOutcome } from '../../runtime/admin/dead-letter-operations.ts';
import { useAction } from '../core/action.ts';
import { type ApiError, get, path, queryString, send } from '../core/api.ts';
import { useDraft } from '../core/drafts.ts';
import { count, moment, withLocalTimes } from '../core/format.ts';
import { address, link, navigate } from '../core/location.ts';
import { usePoll } from '../core/poll.ts';
import { DialogButton } from '../ui/dialog.tsx';
import { Icon } from '../ui/icon.tsx';
import { Json } from '../ui/json.tsx';
import { Ago, Card, Facts, Heading } from '../ui/parts.tsx';
import { Banner, Empty, Failure, Loaded } from '../ui/states.tsx';
import { Outcome } from './outcome.tsx';
import { dataIn, indented, parseEdit } from './payload.ts';

async function load(id: string) {
  const letter = await get<DeadLetter>(path`deadletters/${id}`).catch((error: ApiError) =>
    // While a service is down, the others cannot say that the letter is gone, but one of them may know its outcome.
    error.status === 404 || error.status === 503 ? undefined : Promise.reject(error),
  );
  if (letter && !letter.replaying) return { letter, outcome: undefined };
  return { letter, outcome: await get<LetterOutcome>(path`deadletters/${id}/outcome`) };
}

function pollInterval({ outcome }: Awaited<ReturnType<typeof load>>): number {
  return outcome?.state === 'replaying' || outcome?.state === 'dead' ? 500 : 10_000;
}

const useEdit = (id: string) => useDraft<string>(`dead letter ${id}`);

export function DeadLetterDetail({ id }: { id: string }) {
  const poll = usePoll(id, () => load(id), pollInterval);
  const [draft] = useEdit(id);
  const back = { href: link('deadletters', '', address.value.query), label: 'Dead letters' };
  const missing = (
    <Empty icon="letter" title="This dead letter is not here">
      <p>
        It may have been replayed or dropped. <a href={back.href}>Show the others</a>
      </p>
    </Empty>
  );
  return (
    <Loaded poll={poll} missing={missing}>
      {({ letter, outcome }) =>
        letter && (!outcome || outcome.state === 'replaying' || outcome.state === 'dead') ? (
          <Letter letter={letter} outcome={outcome} back={back} />
        ) : (
          <>
            <Heading title="Dead letter" about={<span class="mono">{id}</span>} back={back} />
            {outcome && <Outcome {...outcome} />}
            {draft !== undefined && (
              <Card title="Your edit, which was not replayed">
                <div class="padded">
                  <Json text={draft} />
                </div>
              </Card>
            )}
          </>
        )
      }
    </Loaded>
  );
}

interface LetterProps {
  letter: DeadLetter;
  outcome: LetterOutcome | undefined;
  back: { href: string; label: string };
}

function Letter({ letter, outcome, back }: LetterProps) {
  const { id, service, subject, key, asOf, failedEdit } = letter;
  const [draft, setDraft] = useEdit(id);
  const { busy, error, run, clear } = useAction('Replay');
  const editing = draft !== undefined;

  async function replay() {
    await send('POST', path`deadletters/${id}/replay`, { asOf, data: editing ? parseEdit(draft) : undefined });
    setDraft(undefined);
    return undefined;
  }

  async function drop() {
    await send('DELETE', path`deadletters/${id}` + queryString({ asOf }));
    if (address.peek().id === id) navigate(back.href);
    setDraft(undefined);
    return 'Dropped.';
  }

  function edit(text: string | undefined) {
    clear();
    setDraft(text);
  }

  const editButtons = editing ? (
    <button type="button" onClick={() => edit(undefined)}>
      Discard the edit
    </button>
  ) : (
    <>
      {failedEdit && (
        <button type="button" onClick={() => edit(indented(JSON.stringify(failedEdit.data)))}>
          Continue the last edit
        </button>
      )}
      <button type="button" onClick={() => edit(indented(letter.payload, dataIn))}>
        Edit
      </button>
    </>
  );

  return (
    <>
      <Heading title={subject} about={`Given up on by ${service}`} back={back}>
        <DialogButton
          frozen
          danger
          icon="close"
          label="Drop"
          title="Drop this dead letter?"
          confirm="Drop it"
          act={drop}
        >
          <p>It is deleted for good, and {service} will never handle it.</p>
          {outcome && <p>This ends its replay, which must be at least a minute old.</p>}
        </DialogButton>
        {!outcome && (
          <button type="button" class="primary" aria-busy={busy} onClick={() => run(replay)}>
            <Icon name="replay" /> {editing ? 'Replay the edit' : 'Replay'}
          </button>
        )}
      </Heading>
      {outcome && <Outcome {...outcome} />}
      <Failure error={error} />
      {asOf !== id && !outcome && (
        <Banner tone="info">
          It was replayed, and failed again <Ago time={letter.time} />.
        </Banner>
      )}
      <Banner tone="warn">{withLocalTimes(letter.reason)}</Banner>
      {failedEdit && !outcome && (
        <Banner tone="warn">
          <strong>The last edit failed too:</strong> {withLocalTimes(failedEdit.reason)}
        </Banner>
      )}
      <div class="split">
        <Card title={editing ? 'Event data' : 'Payload'} aside={!outcome && editButtons}>
          <div class="padded">{editing ? <Editor draft={draft} onEdit={setDraft} /> : <Payload letter={letter} />}</div>
        </Card>
        <Card title="Details">
          <Facts
            of={{
              Service: <a href={link('flow', '', { service })}>{service}</a>,
              Group: <a href={link('deadletters', '', { service, cause: letter.cause })}>{letter.cause}</a>,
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
