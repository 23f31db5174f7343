import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { tempDir } from './scratch.ts';

/** A temporary folder holding these files, by relative path. Those that begin with `#!` are executable. */
export function folderWith(files: Record<string, string>): string {
  const folder = tempDir();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
  return folder;
}

/** Each match of a global pattern in the bytes of any file under the folder. Throws if a file goes meanwhile. */
export function foundIn(folder: string, pattern: RegExp): { file: string; text: string }[] {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.flatMap(({ parentPath, name }) => {
    const path = join(parentPath, name);
    const texts = new Set(readFileSync(path, 'latin1').match(pattern));
    return [...texts].map((text) => ({ file: relative(folder, path), text }));
  });
}
