import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { count } from '../core/format.ts';
import { address, replacingAddress, withQuery } from '../core/location.ts';
import { Icon } from './icon.tsx';
import { Empty } from './states.tsx';

const TYPING_PAUSE_MS = 350;

interface SearchProps {
  label: string;
  value?: string;
  maxLength?: number;
  onSearch(text: string): void;
}

/** A search box whose text is always the one applied. It acts on a pause in typing, on Enter, and when it is left. */
export function Search({ label, value = '', maxLength = 128, onSearch }: SearchProps) {
  const input = useRef<HTMLInputElement>(null);
  const typing = useRef({ timer: 0, hasEntry: false, onSearch }).current;
  typing.onSearch = onSearch;

  function cancel() {
    clearTimeout(typing.timer);
    typing.timer = 0;
  }

  /** A text that is typed with pauses makes one entry in the history. */
  function apply() {
    cancel();
    const search = () => typing.onSearch(input.current?.value.trim() ?? '');
    if (typing.hasEntry) replacingAddress(search);
    else search();
    typing.hasEntry = true;
  }

  function finish() {
    if (typing.timer) apply();
    typing.hasEntry = false;
  }

  function schedule() {
    cancel();
    typing.timer = window.setTimeout(apply, TYPING_PAUSE_MS);
  }

  // Not a controlled input: a poll would undo what is being typed.
  useLayoutEffect(() => {
    if (address.value.revisited) {
      cancel();
      typing.hasEntry = false;
    }
    if (input.current && !typing.timer && input.current.value.trim() !== value) input.current.value = value;
  }, [value, address.value]);
  useLayoutEffect(() => cancel, []);

  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={maxLength}
        onKeyDown={({ key }) => key === 'Enter' && finish()}
        onInput={schedule}
        onBlur={finish}
      />
      <kbd class="wide">/</kbd>
    </label>
  );
}

interface Choice {
  value: string;
  label: string;
  total?: number;
}

/** Links that set one parameter of the address. */
export const Chips = ({ name, choices }: { name: string; choices: Choice[] }) => (
  <nav class="chips" aria-label={`Filter by ${name}`}>
    {[{ value: '', label: 'All' }, ...choices].map(({ value, label, total }: Choice) => (
      <a key={value} href={withQuery({ [name]: value })} aria-current={(address.value.query[name] ?? '') === value}>
        {label} {total !== undefined && <span class="muted">{count(total)}</span>}
      </a>
    ))}
  </nav>
);

interface PagerProps {
  next: string | null;
  /** The parameter of the address that holds the cursor. */
  name?: string;
  labels?: [first: string, next: string];
}

function showTopOfList({ currentTarget }: { currentTarget: HTMLAnchorElement }): void {
  const list = currentTarget.href ? currentTarget.closest('.pager')?.parentElement : undefined;
  for (const scroller of list?.querySelectorAll('.scroll') ?? []) scroller.scrollTop = 0;
  if (list && list.getBoundingClientRect().top < 0) list.scrollIntoView();
}

/** Cursors lead only forward. The browser's Back button leads to the page before. */
export function Pager({ next, name = 'cursor', labels = ['Newest', 'Older'] }: PagerProps) {
  const cursor = address.value.query[name];
  if (!cursor && !next) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <a class="button" onClick={showTopOfList} href={cursor ? withQuery({ [name]: null }) : undefined}>
        <Icon name="back" /> {labels[0]}
      </a>
      <a class="button" onClick={showTopOfList} href={next ? withQuery({ [name]: next }) : undefined}>
        {labels[1]} <Icon name="next" />
      </a>
    </nav>
  );
}

/** What a list without rows shows: its children, or the way to the first page if this page is past the end. */
export function NoRows({ name = 'cursor', children }: { name?: string; children: ComponentChildren }) {
  if (!address.value.query[name]) return <>{children}</>;
  return (
    <Empty icon="search" title="This page is past the end of the list">
      <a href={withQuery({ [name]: null })}>Show the first page</a>
    </Empty>
  );
}
