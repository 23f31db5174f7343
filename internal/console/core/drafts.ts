// What has been typed and not yet sent. It outlives a closed dialog, another view, a refused key and a reload.
import { useState } from 'preact/hooks';

const PREFIX = 'quadrille.draft.';
const drafts = new Map<string, unknown>();

export function readDraft<Draft>(name: string): Draft | undefined {
  if (!drafts.has(name)) drafts.set(name, JSON.parse(sessionStorage.getItem(PREFIX + name) ?? 'null') ?? undefined);
  return drafts.get(name) as Draft | undefined;
}

/** Undefined discards the draft. */
export function writeDraft(name: string, draft: unknown): void {
  drafts.set(name, draft);
  sessionStorage.removeItem(PREFIX + name);
  try {
    if (draft !== undefined) sessionStorage.setItem(PREFIX + name, JSON.stringify(draft));
  } catch {
    // The tab's storage is full, so this draft lasts only until a reload.
  }
}

export function discardDrafts(): void {
  for (const item of Object.keys(sessionStorage)) if (item.startsWith(PREFIX)) sessionStorage.removeItem(item);
}

/** Like `useState`, but the value is kept under `name` in this tab until it is set to undefined. */
export function useDraft<Draft>(name: string): [Draft | undefined, (draft: Draft | undefined) => void] {
  const [, redraw] = useState({});
  function set(draft: Draft | undefined) {
    writeDraft(name, draft);
    redraw({});
  }
  return [readDraft<Draft>(name), set];
}
