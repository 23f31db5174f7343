// Routing. The address, #/view/id?filters, determines what is on screen.
import { signal } from '@preact/signals';
import { type Query, queryString } from './api.ts';

const SHOWN = 'shown';

function read() {
  const [, view = '', id = '', search = ''] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const query: Record<string, string | undefined> = Object.fromEntries(new URLSearchParams(search));
  // Unlike decodeURIComponent, this does not throw on an address that was cut short.
  const decoded = new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get('id');
  // Each entry of the history is marked when it is first shown, which tells Back and Forward from a link.
  const revisited = history.state === SHOWN;
  history.replaceState(SHOWN, '');
  return { view: view || 'flow', id: decoded ?? '', query, hash: location.hash, revisited };
}

/** The current view's name, its id and its filters. */
export const address = signal(read());

addEventListener('hashchange', () => {
  address.value = read();
});

export const link = (view: string, id = '', query: Query = {}): string =>
  `#/${view}${id && `/${encodeURIComponent(id)}`}${queryString(query)}`;

/** This address with some filters changed. Any change starts again at the first page. */
export function withQuery(changes: Query): string {
  const { view, id, query } = address.value;
  return link(view, id, { ...query, cursor: undefined, ...changes });
}

let isReplacing = false;

/** Goes to an address that `link` or `withQuery` has made. */
export function navigate(to: string): void {
  if (new URL(to, location.href).href === location.href) return;
  history[isReplacing ? 'replaceState' : 'pushState'](null, '', to);
  address.value = read();
}

/** Whatever `act` navigates to takes the place of this address in the history. */
export function replacingAddress(act: () => void): void {
  isReplacing = true;
  try {
    act();
  } finally {
    isReplacing = false;
  }
}
