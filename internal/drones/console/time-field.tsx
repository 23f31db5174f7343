import { Field, Icon, useRef } from '../../console/index.ts';

/** A datetime-local input gives this browser's time with no offset, which the API would refuse. */
export const instant = (local: string): string | null => (local ? new Date(local).toISOString() : null);

/** A time as such an input holds it, to the minute. */
export function localTime(time: string | null | undefined): string {
  if (!time) return '';
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

interface TimeProps {
  label: string;
  name: string;
  /** What it means to leave it empty. Without this, it is required. */
  empty?: string;
  defaultValue?: string;
}

/** It has its own button to clear it, as browsers hide theirs or have none. */
export function TimeField({ empty, defaultValue = '', ...field }: TimeProps) {
  const frame = useRef<HTMLDivElement>(null);
  const time = { ...field, type: 'datetime-local', max: '9999-12-31T00:00', defaultValue } as const;
  if (!empty) return <Field {...time} required />;

  function clear() {
    const input = frame.current?.querySelector('input');
    if (!input) return;
    input.value = '';
    input.dispatchEvent(new Event('input', { bubbles: true }));
  }

  const label = `Clear ${field.label}`;
  return (
    <div class="clearable" ref={frame}>
      <Field {...time} hint={`empty: ${empty}`} />
      <button type="button" class="quiet" title={label} aria-label={label} onClick={clear}>
        <Icon name="close" />
      </button>
    </div>
  );
}
