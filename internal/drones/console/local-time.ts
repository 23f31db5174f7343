// Converts between instants and this browser's clock, which a datetime-local input gives with no offset.
const MINUTE = 60_000;
const DAY = 86_400_000;

const offsetAt = (time: number): number => Math.round(new Date(time).getTimezoneOffset() * MINUTE);

/** An instant without its seconds, which the input does not hold. */
export const toMinute = (time: string | null | undefined): string | null =>
  time ? new Date(Math.floor(Date.parse(time) / MINUTE) * MINUTE).toISOString() : null;

/** An instant as the input holds it. */
export const localTime = (time: string | null | undefined): string =>
  time ? new Date(Date.parse(time) - offsetAt(Date.parse(time))).toISOString().slice(0, 16) : '';

/** When the clock shows this time, earliest first: never if the clocks skip it, and twice if they repeat it. */
export function instantsAt(local: string): string[] {
  if (!local) return [];
  const shown = Date.parse(`${local}Z`);
  return [...new Set([offsetAt(shown - DAY), offsetAt(shown + DAY)])]
    .filter((offset) => offsetAt(shown + offset) === offset)
    .map((offset) => new Date(shown + offset).toISOString());
}
