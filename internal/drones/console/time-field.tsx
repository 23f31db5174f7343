import { Field, Icon, Select, useEffect, useRef, useState, type Values } from '../../console/index.ts';
import { instantsAt, localTime } from './local-time.ts';
import { refusal } from './requests.ts';

/** The values are indexes into `instantsAt`. */
const OCCURRENCES = [
  { value: '', label: '' },
  { value: '0', label: 'The first, before the change' },
  { value: '1', label: 'The second, after the change' },
];

const occurrenceOf = (name: string) => `${name}Occurrence`;

/** What a `TimeField` holds, as the API takes it, or null. Throws a refusal if that is not exactly one instant. */
export function timeIn(value: Values, name: string): string | null {
  if (!value(name)) return null;
  const instants = instantsAt(value(name));
  const [day, clock] = value(name).split('T');
  const time = instants[instants.length > 1 ? Number.parseInt(value(occurrenceOf(name)), 10) : 0];
  if (time) return time;
  throw instants.length === 0
    ? refusal(`${name}: there is no ${clock} on ${day}, as the clocks go forward for daylight saving`, name)
    : refusal(`${name}: ${clock} comes twice on ${day}, as the clocks go back. Choose which`, occurrenceOf(name));
}

interface TimeProps {
  label: string;
  name: string;
  /** What it means to leave it empty. Without this, it is required. */
  empty?: string;
  /** An instant, to the minute, as `timeIn` gives it. */
  defaultValue?: string | null;
}

/**
 * A time in this browser's zone. For one that the clocks repeat, it also asks which is meant. It has its own button to
 * clear it, as browsers hide theirs or have none.
 */
export function TimeField({ empty, defaultValue, label, name }: TimeProps) {
  const frame = useRef<HTMLDivElement>(null);
  const input = () => frame.current?.querySelector('input');
  const [typed, setTyped] = useState<string>();
  const initial = localTime(defaultValue);
  const initials = instantsAt(initial);

  useEffect(() => input()?.form?.addEventListener('reset', () => setTyped(undefined)), []);

  function clear() {
    const element = input();
    if (!element) return;
    element.value = '';
    element.dispatchEvent(new Event('input', { bubbles: true }));
  }

  return (
    <>
      <div class="clearable" ref={frame}>
        <Field
          label={label}
          name={name}
          type="datetime-local"
          max="9999-12-31T00:00"
          defaultValue={initial}
          onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          {...(empty ? { hint: `empty: ${empty}` } : { required: true })}
        />
        {empty && (
          <button type="button" class="quiet" title={`Clear ${label}`} aria-label={`Clear ${label}`} onClick={clear}>
            <Icon name="close" />
          </button>
        )}
      </div>
      {/* It is always in the form, so that a draft can fill it in. */}
      <div hidden={instantsAt(typed ?? initial).length < 2}>
        <Select
          label={`${label} comes twice`}
          hint="clocks go back"
          name={occurrenceOf(name)}
          options={OCCURRENCES}
          defaultValue={defaultValue && initials.length > 1 ? String(initials.indexOf(defaultValue)) : ''}
        />
      </div>
    </>
  );
}
