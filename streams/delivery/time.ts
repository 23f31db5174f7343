import { field, isBlank, quoted, refuse } from '../coercion.ts';

const ISO = /^(\d{4})-?(\d\d)-?(\d\d)[t ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)? ?(z|([+-])(\d\d)(?::?(\d\d))?)?$/i;
const EXAMPLE = 'use ISO 8601 with an offset, like 2027-03-01T09:00:00Z, or epoch milliseconds';

function fromEpoch(milliseconds: number): number {
  // As milliseconds this would be early 1970, and so silently mean "as soon as possible".
  if (milliseconds >= 1e9 && milliseconds < 1e11) refuse(`${milliseconds} looks like epoch seconds; give milliseconds`);
  return milliseconds >= 0 ? milliseconds : refuse(`${milliseconds} is not a time; ${EXAMPLE}`);
}

function fromIso(written: string): number {
  const [, year, month, day, hour, minute, second = '00', decimals = '', offset, sign, hours = '00', minutes = '00'] =
    ISO.exec(written) ?? refuse(`${quoted(written)} is not a time; ${EXAMPLE}`);
  if (!offset) refuse(`${quoted(written)} has no offset, so it could be any zone's time; add Z or one like +02:00`);
  const clock = `${hour}:${minute}:${second}.${decimals.padEnd(3, '0').slice(0, 3)}`;
  const time = Date.parse(`${year}-${month}-${day}T${clock}${sign ?? '+'}${hours}:${minutes}`);
  // Date.parse rolls 30 February over into March.
  const dayExists = Number(day) <= 28 || new Date(`${year}-${month}-${day}`).getUTCDate() === Number(day);
  return dayExists && !Number.isNaN(time) ? time : refuse(`${quoted(written)} is not a date and time that exists`);
}

/** A moment as an ISO string in UTC, or null for none. */
function readTime(value: unknown, lastYear = 9999): string | null {
  if (isBlank(value)) return null;
  const written = typeof value === 'string' ? value.trim() : value;
  if (typeof written !== 'string' && typeof written !== 'number') refuse(`${quoted(value)} is not a time; ${EXAMPLE}`);
  const moment =
    typeof written === 'number' || /^\d{10,}$/.test(written) ? fromEpoch(Number(written)) : fromIso(written);
  if (moment >= Date.UTC(lastYear + 1, 0)) refuse(`${quoted(value)} is past the year ${lastYear}; ${EXAMPLE}`);
  return new Date(Math.max(moment, 0)).toISOString();
}

const description = 'ISO 8601 with an offset, or epoch milliseconds';
const TIME = { type: ['string', 'number', 'null'], description };

export const time = field(TIME, (value) => readTime(value));

/** The ETAs that follow from it must still have four-digit years. */
export const pickupTime = field(TIME, (value) => readTime(value, 2999));

/** A query parameter, as epoch milliseconds. An offset's `+` that was not percent-encoded arrives as a space. */
export const timeInQuery = field({ type: 'string', description }, (value) => {
  const moment = readTime(typeof value === 'string' ? value.replace(/(:\d\d(?:\.\d+)?) (?=\d)/, '$1+') : value);
  return moment === null ? undefined : Date.parse(moment);
});

/** A time, or `{dateTimeValue}` as Microsoft's Fabrikam sample writes one. Undefined for none. */
export const timeStamp = field(
  { anyOf: [TIME, { type: 'object', required: ['dateTimeValue'], properties: { dateTimeValue: TIME } }] },
  (value) => {
    const [only, ...others] = typeof value === 'object' && value !== null ? Object.entries(value) : [];
    const isWrapped = only?.[0].toLowerCase() === 'datetimevalue' && others.length === 0;
    return readTime(isWrapped ? only[1] : value) ?? undefined;
  },
);
