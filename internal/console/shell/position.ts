// Scroll and focus across changes of address, as a browser handles them across pages.
import type { RefObject } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { address } from '../core/location.ts';

interface Position {
  top: number;
  /** Of the parts that scroll by themselves. */
  inner: number[];
  /** Where the link that had the focus leads. */
  href: string | null | undefined;
}

/** A view's data comes later than its address, so a position is restored again for this long as the page fills. */
const RESTORE_MS = 10_000;
const MOST_REMEMBERED = 200;
const USER_EVENTS = ['wheel', 'pointerdown', 'keydown'];

const positions = new Map<string, Position>();
const scrollers = () => [...document.querySelectorAll('main .scroll')];

history.scrollRestoration = 'manual';

let shownHash = address.peek().hash;
let followed: Element | null = null;
addEventListener('click', ({ target }) => (followed = target instanceof Element ? target.closest('a') : null), true);

// This runs before the new address is drawn.
address.subscribe(({ hash }) => {
  const href = (followed ?? document.activeElement)?.getAttribute('href');
  positions.delete(shownHash);
  positions.set(shownHash, { top: scrollY, inner: scrollers().map(({ scrollTop }) => scrollTop), href });
  for (const old of [...positions.keys()].slice(0, -MOST_REMEMBERED)) positions.delete(old);
  shownHash = hash;
});

/** Going back restores the position. Another view or page starts at its top, and another filter stays where it is. */
export function usePosition(main: RefObject<HTMLElement | null>): void {
  const { view, id, hash, revisited } = address.value;
  const previous = useRef('');
  // A later effect could take the focus from a search box that the user has already gone to.
  useLayoutEffect(() => {
    const [link, isOtherView] = [followed, previous.current !== `${view}/${id}`];
    followed = null;
    previous.current = `${view}/${id}`;
    const isSearching = document.activeElement?.matches('input[type=search]');
    const isOtherPage = link?.matches('.pager a') || (isOtherView && !isSearching);
    if (isOtherPage || document.activeElement === document.body) main.current?.focus({ preventScroll: true });

    const position = (revisited || link?.matches('.back')) && positions.get(hash);
    if (position && main.current) return keepRestoring(main.current, position);
    if (isOtherView) scrollTo(0, 0);
    return undefined;
  }, [address.value]);
}

/** Stops when the user takes over, or when the function that it returns is called. */
function keepRestoring(main: HTMLElement, { top, inner, href }: Position): () => void {
  function apply() {
    if (href) main.querySelector<HTMLElement>(`a[href="${CSS.escape(href)}"]`)?.focus({ preventScroll: true });
    for (const [i, scroller] of scrollers().entries()) scroller.scrollTop = inner[i] ?? 0;
    scrollTo(0, top);
    const isComplete = Math.abs(scrollY - top) < 1 && !main.querySelector('.loading');
    if (isComplete) stop();
  }
  function stop() {
    observer.disconnect();
    clearTimeout(timer);
    for (const type of USER_EVENTS) removeEventListener(type, stop);
  }
  const observer = new MutationObserver(apply);
  const timer = setTimeout(stop, RESTORE_MS);
  observer.observe(main, { childList: true, subtree: true });
  for (const type of USER_EVENTS) addEventListener(type, stop);
  apply();
  return stop;
}
