const formatter = (options: Intl.DateTimeFormatOptions) => {
  const { format } = new Intl.DateTimeFormat(undefined, { hourCycle: 'h23', ...options });
  return (time: string | number) => format(new Date(time)).replaceAll(' ', '\u00a0');
};

/** Adds the year if it is not this one. */
const dated = (options: Intl.DateTimeFormatOptions) => {
  const [short, long] = [formatter(options), formatter({ ...options, year: 'numeric' })];
  return (time: string | number) => (new Date(time).getFullYear() === new Date().getFullYear() ? short : long)(time);
};

export const day = dated({ weekday: 'short', month: 'short', day: 'numeric' });
export const clock = formatter({ hour: '2-digit', minute: '2-digit' });
export const moment = dated({ month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit' });

export const count = new Intl.NumberFormat().format;
export const counted = (n: number, noun: string): string => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;
export const brief = new Intl.NumberFormat('en', { notation: 'compact' }).format;
/** A rate above zero is shown as at least 0.1/s. */
export const rate = (perSecond: number): string =>
  Number.isNaN(perSecond) ? '–' : `${brief(perSecond && Math.max(Math.round(perSecond * 10) / 10, 0.1))}/s`;

export function duration(ms: number): string {
  if (ms < 5000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${Math.floor(ms / 1000)} s`;
  if (ms < 3_600_000) return `${Math.floor(ms / 60_000)} min`;
  if (ms < 48 * 3_600_000) return `${Math.floor(ms / 3_600_000)} h`;
  return `${Math.floor(ms / 86_400_000)} days`;
}

export function relative(time: string | number): string {
  const ahead = new Date(time).getTime() - Date.now();
  if (Math.abs(ahead) < 5000) return ahead > 1000 ? 'in a moment' : 'just now';
  return ahead > 0 ? `in ${duration(ahead)}` : `${duration(-ahead)} ago`;
}

/** Keeps the end of a long id, because ids from about the same time begin alike. */
export const shortId = (id: string): string => (id.length > 12 ? `…${id.slice(-8)}` : id);

export const sum = (numbers: number[]): number => numbers.reduce((total, n) => total + n, 0);

/** Puts the API's UTC times, wherever they stand in a text, into this browser's zone. */
export const withLocalTimes = (text: string): string =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => (Date.parse(time) ? moment(time) : time));

/** Turns one of the API's messages, which are clauses, into a sentence with local times. */
export function sentence(clause: string): string {
  const text = clause.replace(/^[a-z]+\b(?![.:])/, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return withLocalTimes(/[.!?]$/.test(text) ? text : `${text}.`);
}
