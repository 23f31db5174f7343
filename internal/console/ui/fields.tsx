import { createContext, type InputHTMLAttributes, type TextareaHTMLAttributes } from 'preact';
import { useContext } from 'preact/hooks';

/** The name of the field that the latest refusal was about. */
export const FieldAtFault = createContext<string | undefined>(undefined);

interface Labelled {
  label: string;
  name: string;
  hint?: string;
}

const useControl = ({ label, name }: Labelled) => ({
  name,
  'data-label': label,
  'aria-invalid': useContext(FieldAtFault) === name,
});

const Caption = ({ label, hint }: { label: string; hint: string | undefined }) => (
  <span>
    {label} {hint && <small>{hint}</small>}
  </span>
);

export const Field = ({ label, hint, ...input }: Labelled & InputHTMLAttributes<HTMLInputElement>) => (
  <label class="field">
    <Caption label={label} hint={hint} />
    <input autocomplete="off" {...useControl({ label, name: input.name })} {...input} />
  </label>
);

export const TextArea = ({ label, hint, ...area }: Labelled & TextareaHTMLAttributes<HTMLTextAreaElement>) => (
  <label class="field">
    <Caption label={label} hint={hint} />
    <textarea class="code" rows={8} spellcheck={false} {...useControl({ label, name: area.name })} {...area} />
  </label>
);

type Option = string | { value: string; label: string };

export const Select = ({
  options,
  defaultValue,
  ...field
}: Labelled & { options: Option[]; defaultValue?: string }) => (
  <label class="field">
    <Caption label={field.label} hint={field.hint} />
    <select {...useControl(field)}>
      {options
        .map((option) => (typeof option === 'string' ? { value: option, label: option } : option))
        .map(({ value, label }) => (
          <option key={value} value={value} {...{ defaultSelected: value === defaultValue }}>
            {label}
          </option>
        ))}
    </select>
  </label>
);
