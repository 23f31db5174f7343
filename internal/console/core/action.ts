import { signal } from '@preact/signals';
import { useState } from 'preact/hooks';
import type { ApiError } from './api.ts';
import { refreshAll } from './live.ts';

const NOTICE_LIFE = 5000;

/** What the latest action did. */
export const notice = signal('');
let fading: number | undefined;

function announce(text: string): void {
  notice.value = text;
  clearTimeout(fading);
  fading = window.setTimeout(() => {
    notice.value = '';
  }, NOTICE_LIFE);
}

/** Something that the operator does, one at a time. `act` returns the words that tell of its success. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: ApiError }>({ busy: false });

  async function run(act: () => Promise<string>): Promise<boolean> {
    if (state.busy) return false;
    setState({ busy: true });
    try {
      announce(await act());
      setState({ busy: false });
      return true;
    } catch (error) {
      setState({ busy: false, error: error as ApiError });
      return false;
    } finally {
      refreshAll();
    }
  }

  return { ...state, run };
}
