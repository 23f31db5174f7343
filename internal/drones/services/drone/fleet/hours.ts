// Weekly hours as people write them, and their canonical form.
import { field, isBlank, quoted, refuse } from '../../../../../streams/coercion.ts';

export const DAYS = ['Mo', 'Tu', 'We', 'Th', 'Fr', 'Sa', 'Su'] as const;
export type Day = (typeof DAYS)[number];

/** If `to` is before `from`, the period ends on the next day. */
export interface Period {
  days: Day[];
  from: string;
  to: string;
}

const MAX_PERIODS = 50;
const DAY_NAMES = ['monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday', 'sunday'];
const DAY_GROUPS = new Map([
  ...['daily', 'everyday', 'any', 'all'].map((word) => [word, 'mo-su'] as const),
  ['weekday', 'mo-fr'],
  ['weekend', 'sa-su'],
]);

function dayNumber(word: string): number {
  const day = DAY_NAMES.findIndex((name) => word.length >= 2 && `${name}s`.startsWith(word));
  return day >= 0 ? day : refuse(`${quoted(word)} is not a day; use ${DAYS.join(', ')}, or a range like Mo-Fr`);
}

const withPlainDashes = (text: string) =>
  text
    .toLowerCase()
    .replace(/\s+/g, ' ')
    .replace(/ ?[-‐‑–—−] ?| (?:to|through) /g, '-');

/** From a list or a text of English names, their abbreviations, and ranges. */
export function readDays(value: unknown): Day[] {
  const items: unknown[] = Array.isArray(value) ? value : [value];
  if (!items.every((item) => typeof item === 'string')) refuse(`${quoted(value)} are not days; use ${DAYS.join(', ')}`);
  const words = withPlainDashes(items.join(','))
    .replace(/every day/g, 'daily')
    .replace(/\./g, '')
    .split(/[ ,;/&+]+/)
    .filter((word) => word !== '' && word !== 'and');
  const chosen = new Set<number>();
  for (const word of words) {
    const ends = (DAY_GROUPS.get(word.replace(/s$/, '')) ?? word).split('-').map(dayNumber);
    const [first = 0, last = first] = ends;
    if (ends.length > 2) refuse(`${quoted(word)} is not a range of days like Mo-Fr`);
    for (let i = 0; i <= (last - first + 7) % 7; i++) chosen.add((first + i) % 7);
  }
  return chosen.size > 0 ? DAYS.filter((_, day) => chosen.has(day)) : refuse('names no day');
}

function readClock(value: unknown, what: string): string {
  if (isBlank(value)) refuse(`${what} is required`);
  const written = typeof value === 'string' ? value.trim().toLowerCase() : '';
  const [, hours, minutes = '00', half] =
    /^(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?)?\s?(?:([ap])\.?m\.?)?$/.exec(written) ?? [];
  const hour = half ? (Number(hours) % 12) + (half === 'p' ? 12 : 0) : Number(hours);
  const clock = `${String(hour).padStart(2, '0')}:${minutes}`;
  const exists = hours !== undefined && clock <= '24:00' && !(half && Number(hours) > 12);
  return exists ? clock : refuse(`${what} ${quoted(value)} is not a time of day like "08:00"`);
}

const hasHalf = (clock: unknown) => /[ap]/i.test(String(clock));

const refuseHalves = (opens: unknown, closes: unknown) =>
  refuse(`${quoted(`${opens}-${closes}`)} could be morning or afternoon; write times like 09:00-17:00`);

function periodOf(days: unknown, opens: unknown, closes: unknown): Period {
  const [from, end] = [readClock(opens, 'from'), readClock(closes, 'to')];
  const to = end === '00:00' ? '24:00' : end;
  if (from === '24:00') refuse('from must be before 24:00; write 00:00 on the next day');
  if (from === to) refuse(`from and to are both ${from}; for a whole day write 00:00 to 24:00`);
  // "9-5" and "1-5pm" would otherwise be read as twenty hours and as sixteen.
  const isBare = (clock: unknown) => /^([1-9]|1[0-2])([:.h]\d\d)?$/.test(String(clock).trim());
  if (isBare(opens) ? hasHalf(closes) : hasHalf(opens) && isBare(closes)) refuseHalves(opens, closes);
  // "2-6" may be in the afternoon, and "8-10" may end in the evening.
  const isUnclear = to < from ? from < '13' : isBare(opens) && to < '12';
  if (isUnclear && isBare(closes) && !/^\d\d:\d\d$/.test(String(closes))) refuseHalves(opens, closes);
  return { days: days === undefined ? [...DAYS] : readDays(days), from, to };
}

function fromObject(value: unknown): Period {
  if (typeof value !== 'object' || value === null) refuse(`${quoted(value)} must have days, from and to`);
  const entries = Object.entries(value).map(([key, inner]) => [key.trim().toLowerCase(), inner]);
  const { days, from, to, ...rest } = Object.fromEntries(entries);
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) refuse(`${quoted(unknown)} is not a known field; use days, from, to`);
  return periodOf(days ?? undefined, from, to);
}

const CLOCK = String.raw`\d[\d:.h]{0,7}(?: ?[ap]\.?m\.?)?`;
const RANGE = new RegExp(`(${CLOCK})-(${CLOCK})`);

/** Days, and the times that follow them. */
interface Rule {
  days: Day[];
  periods: Period[];
  afterComma: boolean;
}

function rulesIn(written: string): Rule[] {
  const parts = withPlainDashes(written).split(RANGE);
  if (/[^ ,;]/.test(parts.pop() ?? ''))
    refuse(`${quoted(written)} are not hours like "Mo-Fr 08:00-18:00; Sa 09:00-13:00"`);
  const rules: Rule[] = [];
  for (let i = 0; i < parts.length; i += 3) {
    const [days = '', from = '', to = ''] = parts.slice(i, i + 3);
    const namesDays = /\p{L}|\d/u.test(days);
    const rule = namesDays ? undefined : rules.at(-1);
    const period = periodOf(namesDays ? days.replace(':', '') : rule?.days, from, to);
    const before = rule?.periods.at(-1);
    // In "09:00-12:00, 02:00-06:00" the second is probably the afternoon.
    if (before && period.from < before.from && before.from < '13' && period.to < '12' && !hasHalf(to)) {
      refuseHalves(from, to);
    }
    if (rule) rule.periods.push(period);
    else rules.push({ days: period.days, periods: [period], afterComma: days.trim().startsWith(',') });
  }
  return rules;
}

/** A time on the next day sorts after all others. */
const endOf = ({ from, to }: Period) => (to < from ? `next ${to}` : to);

const overlap = (a: Rule, b: Rule) =>
  a.periods.some((one) => b.periods.some((other) => one.from < endOf(other) && other.from < endOf(one)));

/**
 * "Mo-Fr 08:00-12:00, 13:00-18:00; Sa 09:00-13:00". In OpenStreetMap's syntax a rule after a semicolon replaces earlier
 * ones on its days, and one after a comma adds to them. Where a person could well mean the other, it is refused.
 */
function fromText(written: string): Period[] {
  if (written.length > 2000) refuse('is longer than 2000 characters');
  if (written.trim() === '24/7') return [periodOf(undefined, '00:00', '24:00')];
  const rules = rulesIn(written);
  for (const [i, rule] of rules.entries()) {
    for (const earlier of rules.slice(0, i)) {
      const shared = rule.days.filter((day) => earlier.days.includes(day));
      if (shared.length === 0 || (rule.afterComma && !overlap(rule, earlier))) continue;
      const isException = shared.length === rule.days.length && shared.length < earlier.days.length;
      if (rule.afterComma || !isException || !overlap(rule, earlier)) {
        refuse(
          `the later hours for ${shared.join(', ')} could replace the earlier ones or add to them; ` +
            'name each day once, like "Mo-Tu 08:00-12:00; We 08:00-12:00, 14:00-18:00"',
        );
      }
      earlier.days = earlier.days.filter((day) => !shared.includes(day));
    }
  }
  return rules.flatMap(({ days, periods }) => periods.map((period) => ({ ...period, days })));
}

const clockSchema = { type: 'string', examples: ['08:00'] };

export const hours = field(
  {
    description: 'When it is open, in the time zone of the fleet. Absent: always',
    type: ['array', 'string'],
    items: {
      type: 'object',
      required: ['from', 'to'],
      properties: { days: { type: 'array', items: { enum: DAYS } }, from: clockSchema, to: clockSchema },
    },
  },
  (value): Period[] => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    const texts = items.filter((item) => typeof item === 'string');
    const periods = [
      ...items.filter((item) => typeof item !== 'string').map(fromObject),
      ...fromText(texts.join(', ')),
    ];
    if (periods.length === 0) refuse('is empty, which could mean always or never; leave it out for always open');
    return periods.length <= MAX_PERIODS ? periods : refuse(`has more than ${MAX_PERIODS} periods`);
  },
);
