import { type ApiError, key, setKey } from '../core/api.ts';
import { Field } from '../ui/fields.tsx';
import { Banner, Empty, Failure } from '../ui/states.tsx';

/** Unlike `autofocus`, this works again after a key has been refused. */
const focusInput = (form: HTMLFormElement | null) => form?.querySelector('input')?.focus();

export const KeyPrompt = ({ refusal }: { refusal: ApiError }) => (
  <form
    class="card key-prompt"
    ref={focusInput}
    onSubmit={(event) => {
      event.preventDefault();
      setKey(String(new FormData(event.currentTarget).get('key')).trim());
    }}
  >
    <Empty icon="key" title="This gateway needs an operator key">
      <p>
        <code>quadrille keys add --operator</code> makes one. The console keeps it until this tab is closed.
      </p>
    </Empty>
    {refusal.status === 403 && <Failure error={refusal} />}
    {refusal.status === 401 && key.value && <Banner tone="bad">That key is unknown, or has been revoked.</Banner>}
    <Field label="Operator key" name="key" type="password" pattern="\s*[!-~]+\s*" required />
    <button type="submit" class="primary">
      Open the console
    </button>
  </form>
);
