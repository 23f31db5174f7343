import { useEffect, useRef, useState } from 'preact/hooks';

/**
 * Keeps the rows of a live table in their places while the pointer or the keyboard is in it, so that a busy system does
 * not move a row away from under a click. What the rows say is still brought up to date: a row that has left the list
 * is read with `reload` whenever the list changes. It is `stale` until then, or if that gives nothing, and the table must
 * not show as current what may have changed.
 */
export function useStableRows<Item extends { id: string }>(
  latest: Item[],
  reload?: (id: string) => Item | undefined | Promise<Item | undefined>,
) {
  const body = useRef<HTMLTableSectionElement>(null);
  const shown = useRef<(Item & { stale?: boolean })[]>(latest);
  const reloaded = useRef(new Map<string, Item | undefined>());
  const rounds = useRef({ asked: 0, answered: 0 }).current;
  const [, redraw] = useState({});
  // On a touch screen, the last thing touched counts as hovered for good.
  const inUse = body.current?.matches(`${matchMedia('(hover)').matches ? ':hover, ' : ''}:has(:focus-visible)`);
  const listed = new Map(latest.map((row) => [row.id, row]));
  const current = (row: Item) => listed.get(row.id) ?? reloaded.current.get(row.id) ?? { ...row, stale: true };
  shown.current = inUse ? shown.current.map(current) : latest;

  const left = shown.current.map(({ id }) => id).filter((id) => !listed.has(id));
  for (const id of reloaded.current.keys()) if (!left.includes(id)) reloaded.current.delete(id);

  useEffect(() => {
    if (!reload || left.length === 0) return;
    const read = async (id: string) => [id, await Promise.resolve(reload(id)).catch(() => undefined)] as const;
    const round = ++rounds.asked;
    void Promise.all(left.map(read)).then((rows) => {
      if (round < rounds.answered) return;
      rounds.answered = round;
      // `latest` may be a new list at each drawing, so drawing for no change would never end.
      const hasChanged = JSON.stringify([...reloaded.current]) !== JSON.stringify(rows);
      reloaded.current = new Map(rows);
      if (hasChanged) redraw({});
    });
  }, [latest]);

  useEffect(() => {
    const element = body.current;
    const release = () => redraw({});
    element?.addEventListener('pointerleave', release);
    return () => element?.removeEventListener('pointerleave', release);
  }, []);

  return [body, shown.current] as const;
}
