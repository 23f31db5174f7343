// What an operator does once a flight is over: confirm the handover, account for a package, and erase the record.
import type { Resolution } from '../../../../streams/delivery/booking.ts';
import {
  DialogButton,
  Field,
  link,
  navigate,
  path,
  type Submission,
  send,
  type Values,
} from '../../../console/index.ts';
import type { DeliveryView } from '../../routes/delivery-views.ts';
import { orInDoubt, refusal } from '../requests.ts';

const MAX_FILE_MB = 5;

export const OUTCOMES: Record<Resolution['outcome'], string> = {
  delivered: 'The recipient has the package',
  returned: 'The sender has the package',
  recovered: 'The operator has the package',
  lost: 'The search has ended without the package',
};

const dataUrlOf = (file: File) =>
  new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(refusal('the file cannot be read; choose it again', 'file'));
    reader.readAsDataURL(file);
  });

export function Confirm({ delivery: { id, confirmationRequired } }: { delivery: DeliveryView }) {
  async function confirm(value: Values, { data }: Submission) {
    const file = data.get('file') as File;
    const text = value('confirmationBlob');
    if (Boolean(file.name) === Boolean(text)) throw refusal('give either a file or a text', 'file');
    if (file.name && file.size === 0) throw refusal('the file is empty', 'file');
    if (file.size > MAX_FILE_MB * 2 ** 20) throw refusal(`the file is larger than ${MAX_FILE_MB} MB`, 'file');
    const confirmation = { confirmationType: confirmationRequired, confirmationBlob: text || (await dataUrlOf(file)) };
    await send('POST', path`deliveries/${id}/confirmations`, confirmation);
    return 'The confirmation is stored.';
  }
  return (
    <DialogButton primary icon="check" label="Confirm" title="Confirm the handover" confirm="Confirm it" act={confirm}>
      <p>This delivery needs a confirmation of the type {confirmationRequired}. It cannot be changed afterwards.</p>
      <Field label="File" hint={`up to ${MAX_FILE_MB} MB`} name="file" type="file" />
      <Field label="Text" hint="in place of a file" name="confirmationBlob" />
    </DialogButton>
  );
}

export function Resolve({ delivery: { id, resolution } }: { delivery: DeliveryView }) {
  async function resolve(value: Values) {
    const body = { outcome: value('outcome'), note: value('note') };
    await orInDoubt('the resolution', send('POST', path`deliveries/${id}/resolution`, body));
    return 'The resolution is recorded.';
  }
  const outcomes = Object.entries(OUTCOMES).filter(([outcome]) => outcome !== resolution?.outcome);
  return (
    <DialogButton primary label="Resolve" title="What became of the package?" confirm="Record it" act={resolve}>
      <div class="choices">
        {outcomes.map(([outcome, meaning]) => (
          <label key={outcome} class="check">
            <input type="radio" name="outcome" value={outcome} required /> {meaning}
          </label>
        ))}
      </div>
      <Field label="Note" hint="optional; the owner sees it" name="note" maxLength={1000} />
      <p>This is final, unless you record that the search has ended.</p>
    </DialogButton>
  );
}

export function Erase({ id }: { id: string }) {
  async function erase() {
    await orInDoubt('the erasure', send('DELETE', path`deliveries/${id}`));
    navigate(link('deliveries'));
    return 'The delivery is erased.';
  }
  return (
    <DialogButton danger label="Erase" title="Erase this delivery?" confirm="Erase it" act={erase}>
      <p>Its places, confirmation and history are removed for good, and its tracking link stops working.</p>
    </DialogButton>
  );
}
