// Whether one schema reads all the data that another writes. A writer leaves out the fields that its schema does not
// name, and fills in its defaults. A reader ignores the fields that its schema does not name.
import { match } from 'ts-pattern';
import { LENIENT } from '../../runtime/api/json-schema.ts';
import { type Keywords, type Schema, type Shape, Shapes } from './schema-shapes.ts';

export interface Mismatch {
  /** Like `lines[].price`. Empty for the data as a whole. */
  field: string;
  /** What the writer may send, and what the reader wants instead. */
  sent: string;
  wanted: string;
  /** The schemas do not show whether the reader takes it. */
  uncertain?: boolean;
}

/** How many variants of objects are tried against the options of unions, which could otherwise be exponentially many. */
const MAX_VARIANTS = 5000;

export const mismatchesBetween = (writer: Keywords, reader: Keywords): Mismatch[] =>
  new Comparison(writer, reader).of(writer, reader);

class Comparison {
  readonly #written: Shapes;
  readonly #read: Shapes;
  readonly #results = new Map<Shape, Map<Shape, Mismatch[]>>();
  /** The pairs that have been found to fit, in order. Each may rest on a pair that is still being compared. */
  readonly #fitting: [Shape, Shape][] = [];
  #variants = 0;

  constructor(writer: Keywords, reader: Keywords) {
    this.#written = new Shapes(writer);
    this.#read = new Shapes(reader);
  }

  of(writer: Schema, reader: Schema): Mismatch[] {
    const options = this.#read.of(reader);
    if (options.some((option) => !option.type || option[LENIENT])) return [];
    const found = this.#written.of(writer).flatMap((shape) => this.#againstAny(shape, options));
    return [...new Map(found.map((mismatch) => [JSON.stringify(mismatch), mismatch])).values()];
  }

  #againstAny(shape: Shape, options: Shape[]): Mismatch[] {
    const unfit = { field: '', sent: nameOf(shape), wanted: listOf(options) };
    if (!shape.type) return [{ ...unfit, uncertain: true }];
    const typed = options.filter((option) => mayHold(option, shape));
    const tagged = typed.filter((option) => !this.#hasOtherTag(shape, option));
    const results = (tagged.length > 0 ? tagged : typed).map((option) => this.#remembered(shape, option));
    const certain = (result: Mismatch[]) => result.filter(({ uncertain }) => !uncertain).length;
    const [closest] = results.sort((a, b) => certain(a) - certain(b) || a.length - b.length);
    if (!closest) return [unfit];
    const variants = closest.length > 0 && results.length > 1 ? this.#variantsOf(shape) : undefined;
    return variants?.flatMap((variant) => this.#againstAny(variant, options)) ?? closest;
  }

  /** Whether a literal field, such as the `kind` of a tagged union, shows that the object is not meant for this option. */
  #hasOtherTag({ properties: ours = {} }: Shape, { properties: theirs = {} }: Shape): boolean {
    const isTag = (field: Schema | undefined): field is Keywords => typeof field === 'object' && 'const' in field;
    return Object.entries(ours).some(
      ([name, field]) => isTag(field) && isTag(theirs[name]) && this.of(field, theirs[name]).length > 0,
    );
  }

  /** An object with a field of several alternatives may fit a different option of a union with each. */
  #variantsOf(shape: Shape): Shape[] | undefined {
    const [name, field] =
      Object.entries(shape.properties ?? {}).find(([, it]) => this.#written.of(it).length > 1) ?? [];
    if (name === undefined || field === undefined || this.#variants > MAX_VARIANTS) return undefined;
    const required = [...(shape.required ?? []), ...(this.#written.hasDefault(field) ? [name] : [])];
    return this.#written.of(field).map((one) => {
      this.#variants++;
      return { ...shape, required, properties: { ...shape.properties, [name]: one } };
    });
  }

  /** A recursive pair is taken to fit while it is being compared. What was found on that assumption goes if it fails. */
  #remembered(shape: Shape, option: Shape): Mismatch[] {
    const results = this.#results.get(shape) ?? new Map<Shape, Mismatch[]>();
    const known = results.get(option);
    if (known) return known;
    this.#results.set(shape, results.set(option, []));
    const earlier = this.#fitting.length;
    const found = match(option.type)
      .with('object', () => this.#objects(shape, option))
      .with('array', () => this.#arrays(shape, option))
      .with('string', () => strings(shape, option))
      .with('number', 'integer', () => numbers(shape, option))
      .otherwise(() => []);
    results.set(option, found);
    if (found.length === 0) this.#fitting.push([shape, option]);
    else for (const [one, other] of this.#fitting.splice(earlier)) this.#results.get(one)?.delete(other);
    return found;
  }

  #objects(shape: Shape, option: Shape): Mismatch[] {
    const [ours, theirs] = [
      new Map(Object.entries(shape.properties ?? {})),
      new Map(Object.entries(option.properties ?? {})),
    ];
    const [extra = false, accepted = true] = [shape.additionalProperties, option.additionalProperties];
    const keys = option.propertyNames ?? true;
    const mayHave = (name: string) =>
      this.#written.of(shape.propertyNames ?? true).some((key) => (key.const ?? name) === name);
    const named = [...new Set([...ours.keys(), ...theirs.keys(), ...(option.required ?? [])])].flatMap((name) => {
      const sent = ours.get(name) ?? (mayHave(name) && extra);
      const wanted = theirs.get(name) ?? accepted;
      const isAlwaysSent = shape.required?.includes(name) || this.#written.hasDefault(sent);
      const isNeeded = option.required?.includes(name) && !this.#read.of(wanted).some((it) => it[LENIENT]);
      const absence = { field: '', sent: 'no such field', wanted: listOf(this.#read.of(wanted)) };
      return within(name, [
        ...(isNeeded && !isAlwaysSent ? [absence] : []),
        ...(ours.has(name) && !theirs.has(name) ? this.of({ const: name }, keys) : []),
        ...this.of(sent, wanted),
      ]);
    });
    if (extra === false) return named;
    return [
      ...named,
      ...within('*', [...this.of(shape.propertyNames ?? ANY_STRING, keys), ...this.of(extra, accepted)]),
    ];
  }

  #arrays(shape: Shape, option: Shape): Mismatch[] {
    const listed = Math.max(...[shape, option].map(({ items }) => (Array.isArray(items) ? items.length : 0)));
    const places = Array.from(
      { length: Math.min(listed + 1, shape.maxItems ?? Number.POSITIVE_INFINITY) },
      (_, i) => i,
    );
    return [
      ...lengths('items', [shape.minItems, shape.maxItems], [option.minItems, option.maxItems]),
      ...places.flatMap((i) => within(i < listed ? `[${i}]` : '[]', this.of(itemAt(shape, i), itemAt(option, i)))),
    ];
  }
}

const ANY_STRING: Schema = { type: 'string' };

const itemAt = ({ items = true, additionalItems = true }: Shape, i: number): Schema =>
  Array.isArray(items) ? (items[i] ?? additionalItems) : items;

const within = (name: string, mismatches: Mismatch[]): Mismatch[] =>
  mismatches.map((it) => ({ ...it, field: /^(\[|$)/.test(it.field) ? name + it.field : `${name}.${it.field}` }));

const mayHold = (option: Shape, shape: Shape): boolean =>
  'const' in option
    ? 'const' in shape && shape.const === option.const
    : option.type === shape.type || (option.type === 'number' && shape.type === 'integer');

function nameOf(shape: Shape): string {
  if ('const' in shape) return JSON.stringify(shape.const);
  return shape.type ? `${/^[aio]/.test(shape.type) ? 'an' : 'a'} ${shape.type}` : 'anything';
}

function listOf(options: Shape[]): string {
  const names = [...new Set(options.map(nameOf))];
  return (
    (names.length > 8 ? [...names.slice(0, 8), `${names.length - 8} more`] : names).join(' or ') || 'no such field'
  );
}

type Range = [least: number | undefined, most: number | undefined];

function lengths(unit: string, [least = 0, most = Infinity]: Range, [low = 0, high = Infinity]: Range): Mismatch[] {
  return [
    ...(least < low ? [{ field: '', sent: `${least} ${unit}`, wanted: `at least ${low}` }] : []),
    ...(most > high ? [{ field: '', sent: `more than ${high} ${unit}`, wanted: `at most ${high}` }] : []),
  ];
}

function strings(shape: Shape, option: Shape): Mismatch[] {
  const { const: value, format, patterns = [] } = shape;
  const isLiteral = typeof value === 'string';
  const sizes: Range = isLiteral ? [value.length, value.length] : [shape.minLength, shape.maxLength];
  const unmet = (option.patterns ?? []).filter((it) => !(isLiteral ? matches(it, value) : patterns.includes(it)));
  const needsFormat = !option.patterns?.length && option.format !== undefined && option.format !== format;
  // Whether one pattern implies another, or a length, is not worked out.
  const uncertain = !isLiteral && (patterns.length > 0 || format !== undefined);
  const wanted = option.format && option.format !== 'regex' ? `the format ${option.format}` : `the pattern ${unmet[0]}`;
  const sent = uncertain ? 'a string of another pattern' : isLiteral ? nameOf(shape) : 'any string';
  return [
    ...lengths('characters', sizes, [option.minLength, option.maxLength]).map((it) => ({ ...it, uncertain })),
    ...(unmet.length > 0 || needsFormat
      ? [{ field: '', sent, wanted, uncertain: uncertain || (isLiteral && needsFormat) }]
      : []),
  ];
}

/** JSON Schema has no place for a pattern's flags, so it is read as Unicode where it can be. */
function matches(pattern: string, value: string): boolean {
  try {
    return new RegExp(pattern, 'u').test(value);
  } catch {
    return new RegExp(pattern).test(value);
  }
}

/** How far a number may go upwards (1) or downwards (-1), times that sign, and whether it stops short of there. */
function limitOf(shape: Shape, sign: 1 | -1): { at: number; open: boolean } {
  if (typeof shape.const === 'number') return { at: sign * shape.const, open: false };
  const bounds = sign > 0 ? [shape.maximum, shape.exclusiveMaximum] : [shape.minimum, shape.exclusiveMinimum];
  const [closed = Infinity, open = Infinity] = bounds.map((bound) => bound && sign * bound);
  if (shape.type === 'integer') return { at: Math.min(Math.floor(closed), Math.ceil(open) - 1), open: false };
  return { at: Math.min(closed, open), open: open <= closed };
}

function numbers(shape: Shape, option: Shape): Mismatch[] {
  const beyond = ([-1, 1] as const).flatMap((sign) => {
    const [ours, theirs] = [limitOf(shape, sign), limitOf(option, sign)];
    if (ours.at < theirs.at || (ours.at === theirs.at && (ours.open || !theirs.open))) return [];
    const words = sign > 0 ? ['larger', 'less than', 'at most'] : ['smaller', 'more than', 'at least'];
    return { field: '', sent: `a ${words[0]} number`, wanted: `${words[theirs.open ? 1 : 2]} ${sign * theirs.at}` };
  });
  const step =
    typeof shape.const === 'number' ? shape.const : (shape.multipleOf ?? (shape.type === 'integer' ? 1 : Number.NaN));
  if (!option.multipleOf || Number.isInteger(Number((step / option.multipleOf).toPrecision(15)))) return beyond;
  return [...beyond, { field: '', sent: nameOf(shape), wanted: `a multiple of ${option.multipleOf}` }];
}
