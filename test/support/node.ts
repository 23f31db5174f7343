import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

/** The absolute path of something in this repository. */
export const repoPath = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Starts Node with TypeScript loading. `output()` is what it has printed so far; `done` adds its exit code. */
export function startNode(args: string[], { env = {}, cwd = repoPath('') } = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', ...args], { cwd, env: { ...process.env, ...env } });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  return { child, output: () => output, done: once(child, 'close').then(([code]) => ({ code, output })) };
}
