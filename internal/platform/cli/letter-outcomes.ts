import { setTimeout as sleep } from 'node:timers/promises';
import { match } from 'ts-pattern';
import { printable } from '../config/terminal.ts';
import { outcomeOfDeadLetter } from '../inspect/dead-letters.ts';
import type { Directory } from '../inspect/directory.ts';

const OUTCOME_WAIT_MS = 3000;
const OUTCOME_POLL_MS = 100;

/** Says what has come of a letter, or what to look at next. */
export async function describeOutcome(directory: Directory, id: string): Promise<string> {
  const { state, service, key, error } = await outcomeOfDeadLetter(directory, id);
  return match(state)
    .with('dead', () => `is a dead letter. "quadrille deadletters show ${id}" says why.`)
    .with('replaying', () => `is being replayed${error ? `, and the last attempt failed: ${error}` : '.'}`)
    .with(
      'replayed',
      () =>
        `was replayed, and ${service} has handled it.${key ? ` "quadrille trace" shows more for the key ${key}.` : ''}`,
    )
    .with('superseded', () => 'was removed, as a corrected copy of its message had already been handled.')
    .with('dropped', () => 'was dropped.')
    .exhaustive();
}

/** Waits a little for replays to end. It writes to stderr, as scripts read the count. */
export async function reportReplays(directory: Directory, ids: string[]): Promise<void> {
  const deadline = Date.now() + OUTCOME_WAIT_MS;
  for (const id of ids) {
    while ((await outcomeOfDeadLetter(directory, id)).state === 'replaying' && Date.now() < deadline)
      await sleep(OUTCOME_POLL_MS);
    console.error(printable(`${id} ${await describeOutcome(directory, id)}`));
  }
}
