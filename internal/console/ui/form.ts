// Reads, restores and explains a form through its DOM, so that any named control takes part.
import { ApiError } from '../core/api.ts';

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** The values of each field that has been changed. An unticked box has none. */
export type Typed = Record<string, string[]>;

const controlsOf = (form: HTMLFormElement) => [...form.querySelectorAll<Control>(':is(input, select, textarea)[name]')];

export const valuesOf = (form: HTMLFormElement, name: string): string[] =>
  new FormData(form).getAll(name).filter((value) => typeof value === 'string');

/** Fills the fields in as if they were typed again, so that components which listen to them keep up. */
export function restore(form: HTMLFormElement, typed: Typed): void {
  const changed = controlsOf(form).filter(({ name, type }) => Object.hasOwn(typed, name) && type !== 'file');
  for (const control of changed) {
    const values = typed[control.name] ?? [];
    if ('checked' in control && /checkbox|radio/.test(control.type)) control.checked = values.includes(control.value);
    else control.value = values[0] ?? '';
  }
  for (const control of changed.filter((it) => !it.matches('[type=radio]:not(:checked)')))
    for (const type of ['input', 'change']) control.dispatchEvent(new Event(type, { bubbles: true }));
}

/** A quoted value, which is the user's own text, or a field's path with the colon that may follow it. */
const QUOTE_OR_PATH = /"(?:[^"\\]|\\.)*"|\b(?:\w+\.)*(\w+)(:?)/g;

/** The error with its fields named as the form names them. */
export function inWordsOf(form: HTMLFormElement, error: ApiError): ApiError {
  const labels = new Map(controlsOf(form).map(({ name, dataset }) => [name, dataset.label]));
  const message = error.message.replace(QUOTE_OR_PATH, (text: string, name: string, colon: string) => {
    const label = labels.get(name);
    // A plain word such as "size" is English, unless it heads a clause.
    return label && (colon || /[A-Z._]/.test(text)) ? label + colon : text;
  });
  return new ApiError(error.status, message, error.field);
}
