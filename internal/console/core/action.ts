import { signal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { ApiError } from './api.ts';
import { sentence } from './format.ts';
import { refreshAll } from './poll.ts';

const NOTICE_DURATION_MS = 6000;

interface Notice {
  content: ComponentChildren;
  failed: boolean;
}

/** What came of the latest actions, oldest first. */
export const notices = signal<Notice[]>([]);

export function dismiss(notice: Notice): void {
  notices.value = notices.value.filter((other) => other !== notice);
}

/** A plain success goes by itself, and one with links when the next notice comes. A failure has to be dismissed. */
function announce(notice: Notice): void {
  notices.value = [...notices.value.filter(({ failed }) => failed), notice];
  if (!notice.failed && typeof notice.content === 'string') setTimeout(() => dismiss(notice), NOTICE_DURATION_MS);
}

/**
 * Runs an operator's action, one at a time, and then refreshes the screen. `act` returns what to announce, if anything.
 * If it fails when its `error` is no longer on screen, the failure is announced under `title`.
 */
export function useAction(title: string, onScreen = true) {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });
  const live = useRef({ busy: false, onScreen }).current;
  live.onScreen = onScreen;
  useLayoutEffect(
    () => () => {
      live.onScreen = false;
    },
    [],
  );

  async function run(act: () => Promise<ComponentChildren>): Promise<void> {
    if (live.busy) return;
    live.busy = true;
    setState({ busy: true });
    try {
      const content = await act();
      if (content) announce({ content, failed: false });
      setState({ busy: false });
    } catch (thrown) {
      const error = thrown as ApiError;
      if (!live.onScreen) announce({ content: `${title}: ${sentence(error.message)}`, failed: true });
      setState({ busy: false, error });
    } finally {
      live.busy = false;
      refreshAll();
    }
  }

  return { ...state, run, clear: () => setState({ busy: live.busy }) };
}
