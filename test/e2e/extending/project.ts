import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { repoPath } from '../../support/node.ts';
import { tempDir } from '../../support/scratch.ts';

/** Runs Node to its end, and fails with what it printed. */
export const node = (cwd: string, ...args: string[]) =>
  promisify(execFile)(process.execPath, args, { cwd }).catch(({ stdout, stderr }) => {
    throw new Error(stdout + stderr);
  });

/** A user's project outside the checkout, which has the built package installed. */
export function userProject(name = '') {
  const folder = join(tempDir(), name);
  mkdirSync(join(folder, 'node_modules'), { recursive: true });
  symlinkSync(repoPath('node_modules/tsx'), join(folder, 'node_modules/tsx'));
  symlinkSync(repoPath(''), join(folder, 'node_modules/quadrille'));
  symlinkSync(repoPath('node_modules/@types'), join(folder, 'node_modules/@types'));
  function write(name: string, text: string): string {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  }
  write('package.json', '{"type": "module", "dependencies": {"quadrille": "file:../quadrille.tgz"}}');
  return {
    folder,
    write,
    copy: (from: string, to = '') => cpSync(repoPath(from), join(folder, to), { recursive: true }),
    compile: () => node(folder, repoPath('node_modules/typescript/bin/tsc')),
  };
}
