const LONGEST_PATTERN = 160;

/** An HTTP status, as in "answered 503", "HTTP/1.1 404" or "status code: 500". */
const STATUS =
  /\b(?:answered(?: with)?|responded(?: with)?|returned|HTTP(?:\/[\d.]+)?|status(?: ?code)?)[:=]? ?[1-5]\d\d(?![\w]|[.,]\d)/;
const QUOTED = /"(?:[^"\\]|\\.)*"/;
const UUID = /[0-9a-f]{8}-[0-9a-f-]{27}/;
/** At least eight hexadecimal digits, one of which is no letter. */
const HEX_ID = /\b(?=[a-f]*\d)[0-9a-f]{8,}\b/;
/** With its sign and separators, so that -5, 1,200.50 and 12:30:00 are each one value. */
const NUMBER = /(?:(?<!\w)-)?\d+(?:(?:[.,:-]|e[+-]?)\d+)*/;
const PARTICULAR = new RegExp(
  `(${STATUS.source})|${[QUOTED, UUID, HEX_ID, NUMBER].map((it) => it.source).join('|')}`,
  'gi',
);

/** What dead letters are grouped by: the subject, and the reason without quoted values, ids and numbers but a status. */
export const causeOf = (subject: string, reason: string): string =>
  // Through bytes, so that a character which is cut in half reads the same when it comes back from the store.
  Buffer.from(
    `${subject}: ${reason.replace(PARTICULAR, (_, status) => status ?? '#').slice(0, LONGEST_PATTERN)}`,
  ).toString();
