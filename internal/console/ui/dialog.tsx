import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useAction } from '../core/action.ts';
import { type ApiError, isUndecided, refusal } from '../core/api.ts';
import { readDraft, writeDraft } from '../core/drafts.ts';
import { address } from '../core/location.ts';
import { FieldAtFault } from './fields.tsx';
import { inWordsOf, restore, type Typed, valuesOf } from './form.ts';
import { Icon, type IconName } from './icon.tsx';
import { Failure } from './states.tsx';

/** A form's values, by field name. */
export type Values = (name: string) => string;

export interface Submission {
  /** The same when the same values are sent again after an answer was lost. */
  idempotencyKey: string;
  /** For files, and for fields with several values. */
  data: FormData;
}

interface DialogProps {
  /** The label of the button that opens it. */
  label: string;
  icon?: IconName;
  primary?: boolean;
  title: string;
  /** The submit button's label. */
  confirm: string;
  danger?: boolean;
  /** Tells apart the drafts of several dialogs that have one label at one address. */
  id?: string;
  /** Keeps the title, the content and `act` as they were when it opened, so that it acts on what it showed. */
  frozen?: boolean;
  /** Runs before `act`. If it gives something to show, the operator has to confirm again. */
  review?(values: Values, submission: Submission): ComponentChildren | Promise<ComponentChildren>;
  /** The submit button's label while a review is shown. */
  confirmReviewed?: string;
  /** Returns what to announce. If it throws, the form stays as it was filled in. */
  act(values: Values, submission: Submission): Promise<ComponentChildren>;
  children: ComponentChildren;
}

interface Draft {
  typed?: Typed;
  /** The last submission, while it is not known what came of it. */
  sent?: { values: string; idempotencyKey: string } | undefined;
}

/** The draft of the dialog that was open when the key was refused. It opens again once there is a key. */
let interrupted: string | undefined;

/** A button that opens a form. What is typed there is kept until it has been sent with success, or cleared. */
export function DialogButton(props: DialogProps) {
  const { view, id } = address.value;
  const draftName = JSON.stringify([view, id, props.label, props.id]);
  const [opened, setOpened] = useState(interrupted === draftName ? { props, draftName } : undefined);
  const isOpen = opened?.draftName === draftName;
  const action = useAction(props.label, isOpen);

  function open() {
    action.clear();
    setOpened({ props, draftName });
  }

  return (
    <>
      <button type="button" class={props.primary ? 'primary' : ''} onClick={open}>
        {props.icon && <Icon name={props.icon} />}
        {props.label}
      </button>
      {isOpen && (
        <Dialog
          {...(props.frozen ? opened.props : props)}
          draftName={draftName}
          action={action}
          onClose={() => setOpened(undefined)}
        />
      )}
    </>
  );
}

type OpenProps = DialogProps & { draftName: string; action: ReturnType<typeof useAction>; onClose(): void };

function Dialog({ title, confirm, danger, review, act, children, draftName, action, onClose, ...props }: OpenProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  const form = useRef<HTMLFormElement>(null);
  const titleId = useId();
  const draft = () => readDraft<Draft>(draftName) ?? {};
  const amend = (changes: Draft) => writeDraft(draftName, { ...draft(), ...changes });
  const [isRestored, setRestored] = useState(Boolean(draft().typed));
  const [reviewed, setReviewed] = useState<{ values: string; content: ComponentChildren }>();

  useLayoutEffect(() => {
    interrupted = undefined;
    dialog.current?.showModal();
    if (form.current) restore(form.current, draft().typed ?? {});
    return () => {
      if (refusal.peek()) interrupted = draftName;
    };
  }, []);

  useLayoutEffect(() => form.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [action.error]);

  function remember(fields: HTMLFormElement, { name }: HTMLInputElement) {
    if (name) amend({ typed: { ...draft().typed, [name]: valuesOf(fields, name) } });
    setReviewed(undefined);
  }

  function clear() {
    writeDraft(draftName, { sent: draft().sent });
    setRestored(false);
    setReviewed(undefined);
    action.clear();
  }

  async function submit(fields: HTMLFormElement): Promise<ComponentChildren> {
    const data = new FormData(fields);
    const value: Values = (name) => String(data.get(name) ?? '').trim();
    const values = JSON.stringify([...data], (_, it) => (it instanceof File ? [it.name, it.size] : it));
    const { sent, typed } = draft();
    const idempotencyKey =
      sent?.values === values ? sent.idempotencyKey : crypto.getRandomValues(new Uint32Array(4)).join('-');
    const content = reviewed?.values !== values && (await review?.(value, { idempotencyKey, data }));
    if (content) return void setReviewed({ values, content });

    amend({ sent: { values, idempotencyKey } });
    const outcome = await act(value, { idempotencyKey, data }).catch((error: ApiError) => {
      if (!isUndecided(error)) amend({ sent: undefined });
      throw error;
    });
    // What was typed while the request was under way has not been sent, so it stays.
    if (JSON.stringify(draft().typed) === JSON.stringify(typed)) {
      writeDraft(draftName, undefined);
      onClose();
    } else amend({ sent: undefined });
    return outcome;
  }

  // Closing it, before it is removed, gives the focus back to its button.
  useLayoutEffect(() => {
    const element = dialog.current;
    return () => element?.close();
  }, []);

  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={titleId}>
      <form
        ref={form}
        onInput={({ currentTarget, target }) => remember(currentTarget, target as HTMLInputElement)}
        onReset={clear}
        onSubmit={(event) => {
          event.preventDefault();
          const fields = event.currentTarget;
          void action.run(() => submit(fields).catch((error: ApiError) => Promise.reject(inWordsOf(fields, error))));
        }}
      >
        <div class="content">
          <h2 id={titleId}>{title}</h2>
          <FieldAtFault.Provider value={action.error?.field?.split('.').at(-1)}>{children}</FieldAtFault.Provider>
        </div>
        <footer>
          <div class="messages">
            {reviewed?.content}
            <Failure error={action.error} />
          </div>
          <div class="actions">
            {isRestored && (
              <button type="reset" class="quiet" title="Discard what was typed earlier">
                Start again
              </button>
            )}
            <button type="button" onClick={onClose}>
              Close
            </button>
            {/* The second half of a double click must not confirm a review that nobody has read. */}
            <button
              type="submit"
              class={danger ? 'danger' : 'primary'}
              aria-busy={action.busy}
              onClick={(event) => reviewed && event.detail > 1 && event.preventDefault()}
            >
              {(reviewed && props.confirmReviewed) || confirm}
            </button>
          </div>
        </footer>
      </form>
    </dialog>
  );
}
