// Reads the next events from the target's answer. What was meant as an event is either read or refused, never ignored.
import { isEnvelope, readMessage } from '../../runtime/api/cloud-event.ts';
import { isRejection, messageOf } from '../../runtime/api/errors.ts';
import { parseJson, validate } from '../../runtime/api/json.ts';
import { failedAttempt, Rejection } from '../../runtime/index.ts';
import { isRecord } from '../../runtime/processing/incoming.ts';
import { FORMATS, type Format, type NextEvent } from './formats.ts';
import { type Answer, MAX_ANSWER_BYTES } from './post.ts';

export interface Expected {
  format: Format;
  /** The types that the target may answer with. */
  emits: readonly string[];
}

const QUOTED_BYTES = 300;
/** A type field and its value, also in JSON that is nested, encoded twice, or written with single quotes. */
const TYPE_FIELD = /type\\?["']\s*:\s*\\?["']([^"'\\]+)/gi;
/** A next event gets an id of its own, so the target need not give it one. */
const ANY_ID = 'next';

const isSuccess = ({ status }: Answer) => status >= 200 && status <= 299;
const isBinaryMode = ({ headers }: Answer) => 'ce-type' in headers || 'ce-id' in headers;
const saysCloudEvent = (answer: Answer) =>
  isBinaryMode(answer) || /^application\/cloudevents/i.test(answer.headers['content-type'] ?? '');
const textOf = ({ body }: Answer) => body.toString().trimStart();

/** Whether the part of an answer that has come decides the result, so that there is no need to wait for the rest. */
export function isDecisive(answer: Answer, expected: Expected): boolean {
  if (!isSuccess(answer)) return true;
  if (!isWholeJson(answer)) return !mayBeginEvents(answer, expected);
  // A closed list is complete. After an event outside a list, a target that streams may send another.
  return isBinaryMode(answer) || !isLoneEvent(JSON.parse(textOf(answer)), expected.format);
}

/** The next events in a successful answer. Throws a `Rejection` if another attempt would not help. */
export function nextEventsIn(answer: Answer, expected: Expected): NextEvent[] {
  const { status, headers, body, cutShort } = answer;
  if (!isSuccess(answer)) {
    const said = body.subarray(0, QUOTED_BYTES).toString().replace(/\s+/g, ' ').trim();
    const reason = `the target answered ${status}${said && `: ${said}`}`;
    throw status === 422 ? new Rejection(reason) : failedAttempt(reason, headers['retry-after']);
  }
  const tooLarge = body.length > MAX_ANSWER_BYTES;
  const partial = tooLarge || (cutShort !== undefined && !isWholeJson(answer));
  if (partial && mayBeginEvents(answer, expected)) {
    if (tooLarge) throw new Rejection(`the target's answer is larger than the limit of ${MAX_ANSWER_BYTES} bytes`);
    throw new Error(`the target gave no complete answer: ${cutShort}`);
  }
  try {
    const events = partial ? [] : eventsIn(answer, expected.format);
    if (events.length === 0) assertHidesNoEvent(answer, expected);
    return events;
  } catch (error) {
    throw isRejection(error) ? new Rejection(`the target's next events cannot be read: ${error.message}`) : error;
  }
}

function isWholeJson(answer: Answer): boolean {
  try {
    return typeof JSON.parse(textOf(answer)) === 'object';
  } catch {
    return false;
  }
}

function mayBeginEvents(answer: Answer, { format, emits }: Expected): boolean {
  if (saysCloudEvent(answer)) return true;
  const text = textOf(answer);
  return emits.length > 0 ? /^([[{]|$)/.test(text) : /^[[{]/.test(text) && text.includes(`"${format.typeField}"`);
}

/** An answer such as `OK` or `{"ok": true}` is success and no more. */
function eventsIn(answer: Answer, format: Format): NextEvent[] {
  const text = textOf(answer);
  if (isBinaryMode(answer)) {
    const header = (name: string) => (name === 'ce-id' ? ANY_ID : answer.headers[name]?.toString());
    const { envelope } = readMessage(text ? answer.body : Buffer.from('null'), header);
    return [validate(FORMATS.cloudevents.nextEvent, envelope)];
  }
  const namesType = text.startsWith('{') && (text.includes(`"${format.typeField}"`) || text.includes('"specversion"'));
  if (!text.startsWith('[') && !namesType && !(text && saysCloudEvent(answer))) return [];
  const value = parseJson(answer.body);
  const items = Array.isArray(value) ? value : isLoneEvent(value, format) || saysCloudEvent(answer) ? [value] : [];
  return items.map((item, i) => {
    // Event Grid's handlers may answer with CloudEvents too.
    const { nextEvent } = isEnvelope(item) ? FORMATS.cloudevents : format;
    try {
      return validate(nextEvent, withPlainData(item));
    } catch (error) {
      throw new Rejection(`event ${i + 1}: ${messageOf(error)}`);
    }
  });
}

const isLoneEvent = (value: unknown, { typeField }: Format) =>
  isEnvelope(value) || (isRecord(value) && typeField in value && ('data' in value || 'data_base64' in value));

/** A CloudEvent may have its data in `data_base64`, or have none. */
function withPlainData(item: unknown): unknown {
  if (!isRecord(item) || item.data != null || !(isEnvelope(item) || 'data_base64' in item)) return item;
  const carrier = JSON.stringify({ specversion: '1.0', id: ANY_ID, data: null, data_base64: item.data_base64 });
  return { ...item, data: readMessage(Buffer.from(carrier), () => undefined).data };
}

function assertHidesNoEvent(answer: Answer, { emits }: Expected): void {
  if (emits.length === 0) return;
  const encoding = answer.headers['content-encoding'] ?? 'identity';
  if (encoding !== 'identity' && answer.body.length > 0) throw new Rejection(`the answer is encoded as ${encoding}`);
  for (const [, type = ''] of textOf(answer).matchAll(TYPE_FIELD)) {
    if (emits.includes(type)) throw new Rejection(`the answer names ${type}, but is not an event or a list of events`);
  }
}
