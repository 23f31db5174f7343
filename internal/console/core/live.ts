import { useEffect, useState } from 'preact/hooks';
import type { ApiError } from './api.ts';

export interface Live<Data> {
  /** The latest answer. It stays through a later error. */
  data?: Data | undefined;
  error?: ApiError | undefined;
}

/** A poll rests this many times as long as its last answer took, so a busy system is asked less often. */
const REST_FACTOR = 20;
const LONGEST_REST = 10_000;

const polls = new Set<() => void>();

/** Asks again now for all that is on screen. */
export function refreshAll(): void {
  for (const poll of polls) poll();
}

document.addEventListener('visibilitychange', refreshAll);

/**
 * Loads again and again while the tab is in view, and starts afresh when `identity` changes.
 * `every` is the shortest rest between two loads, and may depend on the answer: 0 goes on at once.
 * A change of `cue` cuts the rest short.
 */
export function useLive<Data>(
  identity: string,
  load: (previous?: Data) => Promise<Data>,
  every: number | ((data: Data) => number) = 2000,
  cue?: string,
): Live<Data> {
  const [state, setState] = useState<Live<Data> & { identity?: string }>({});

  useEffect(() => {
    let data = state.identity === identity ? state.data : undefined;
    let timer: number | undefined;
    let latest = 0;

    async function poll() {
      clearTimeout(timer);
      if (document.hidden) return;
      const turn = ++latest;
      const started = performance.now();
      const outcome: Live<Data> = await load(data).then(
        (answer) => ({ data: answer }),
        (error: ApiError) => ({ data: error.status === 404 ? undefined : data, error }),
      );
      if (turn !== latest) return;
      // The first answer also had to wait for the page to start, so its time says little.
      const earned = data ? Math.min((performance.now() - started) * REST_FACTOR, LONGEST_REST) : 0;
      data = outcome.data;
      setState({ ...outcome, identity });
      const wanted = typeof every === 'number' ? every : data && !outcome.error ? every(data) : 2000;
      timer = window.setTimeout(poll, wanted && Math.max(wanted, earned));
    }

    polls.add(poll);
    void poll();
    return () => {
      latest++;
      polls.delete(poll);
      clearTimeout(timer);
    };
  }, [identity, cue]);

  return state.identity === identity ? state : {};
}
