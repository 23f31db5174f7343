// A standby cannot write to its store, so a copy notes in its data folder which fleet file it was last started with.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Fleet } from './services/drone/fleet/fleet.ts';
import { versionOf } from './services/drone/fleet/intake.ts';

interface Note {
  version: string;
  editedAt: number;
}

/** When this copy first started with the file in place of another, or 0 if it has had no other. `save` notes this start. */
export function fileNote(folder: string, file: Fleet, now: number): { editedAt: number; save(): void } {
  const path = join(folder, 'last-fleet-file');
  const last: Note | undefined = existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined;
  const version = versionOf(file);
  if (last?.version === version) return { editedAt: last.editedAt, save() {} };
  const note: Note = { version, editedAt: last ? now : 0 };
  return {
    editedAt: note.editedAt,
    save() {
      writeFileSync(`${path}-new`, JSON.stringify(note), { flush: true });
      renameSync(`${path}-new`, path);
    },
  };
}
