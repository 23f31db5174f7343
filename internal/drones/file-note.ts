// A standby cannot write to its store, so a copy notes in its data folder which fleet file it was last started with.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { Fleet } from './services/drone/fleet/fleet.ts';
import { versionOf } from './services/drone/fleet/intake.ts';

const noteSchema = z.object({ version: z.string(), editedAt: z.number() });
type Note = z.infer<typeof noteSchema>;

/** One that cannot be read counts as none, which can never make an old file look like an edit. */
function readNote(path: string): Note | undefined {
  try {
    return noteSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/** When this copy first started with the file in place of another, or 0 if it has had no other. `save` notes this start. */
export function fileNote(folder: string, file: Fleet, now: number): { editedAt: number; save(): void } {
  const path = join(folder, 'last-fleet-file');
  const last = readNote(path);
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
