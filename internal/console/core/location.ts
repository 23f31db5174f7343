// All that is on screen follows from the address: #/view/id?filters.
import { signal } from '@preact/signals';
import { type Query, queryString } from './api.ts';

function read() {
  const [, view = '', id = '', search = ''] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const query: Record<string, string | undefined> = Object.fromEntries(new URLSearchParams(search));
  // Unlike decodeURIComponent, this does not throw on an address that was cut short.
  return { view: view || 'flow', id: new URLSearchParams(`id=${id}`).get('id') ?? '', query };
}

export const here = signal(read());

addEventListener('hashchange', () => {
  here.value = read();
});

export const link = (view: string, id = '', query: Query = {}): string =>
  `#/${view}${id && `/${encodeURIComponent(id)}`}${queryString(query)}`;

/** This address with some filters changed. Any change starts again at the first page. */
export function refined(changes: Query): string {
  const { view, id, query } = here.value;
  return link(view, id, { ...query, cursor: undefined, ...changes });
}

export const go = (to: string): void => location.assign(to);
