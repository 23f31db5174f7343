import { useLayoutEffect } from 'preact/hooks';
import { link, navigate } from '../core/location.ts';

/** A digit opens that view, "/" goes to the search box, and j and k move through a list. */
export function useShortcuts(views: string[]): void {
  useLayoutEffect(() => {
    function onKey(event: KeyboardEvent) {
      const typing = event.target instanceof Element && event.target.closest('input, textarea, select');
      if (document.querySelector('dialog[open]')) return;
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const view = views[Number(event.key) - 1];
      if (view) navigate(link(view));
      else if (event.key === '/') document.querySelector<HTMLElement>('input[type=search]')?.focus();
      else if (event.key === 'j' || event.key === 'k') moveInList(event.key === 'j' ? 1 : -1);
      else return;
      event.preventDefault();
    }
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);
}

function moveInList(step: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('.row-link, summary')];
  rows[Math.max(0, rows.indexOf(document.activeElement as HTMLElement) + step)]?.focus();
}
