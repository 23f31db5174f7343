import { isRejection } from '../runtime/errors.ts';
import { failedAttempt, Rejection, z } from '../runtime/index.ts';
import { parseJson, validate } from '../runtime/json.ts';
import type { Format, NextEvent } from './formats.ts';
import { type Answer, MAX_ANSWER_BYTES } from './post.ts';

const QUOTED_BYTES = 300;

/** The next events in a successful answer. Throws a `Rejection` if another attempt would not help. */
export function nextEventsIn({ status, retryAfter, body }: Answer, format: Format): NextEvent[] {
  if (status < 200 || status > 299) {
    const said = body.subarray(0, QUOTED_BYTES).toString().replace(/\s+/g, ' ').trim();
    const reason = `the target answered ${status}${said && `: ${said}`}`;
    throw status === 422 ? new Rejection(reason) : failedAttempt(reason, retryAfter);
  }
  if (body.length > MAX_ANSWER_BYTES) {
    throw new Rejection(`the target's answer is larger than the limit of ${MAX_ANSWER_BYTES} bytes`);
  }
  try {
    return validate(z.array(format.nextEvent), listIn(body, format));
  } catch (error) {
    throw isRejection(error) ? new Rejection(`the target's next events cannot be read: ${error.message}`) : error;
  }
}

/** An answer such as `OK` or `{"ok": true}` is success and no more. What was meant as events is never passed over. */
function listIn(body: Buffer, { typeField }: Format): unknown {
  const text = body.toString().trimStart();
  if (text.startsWith('[')) return parseJson(body);
  if (!text.startsWith('{') || !text.includes(`"${typeField}"`)) return [];
  const lone = parseJson(body) as object;
  return typeField in lone && 'data' in lone ? [lone] : [];
}
