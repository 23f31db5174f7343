import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { tempDir } from './scratch.ts';

export interface Outcome {
  passed: number;
  failed: number;
  skipped: number;
  /** What went wrong with the file as a whole. */
  problem?: string;
  output: string;
}

const running = new Set<number>();

process.on('exit', () => {
  for (const pid of running) killTree(pid);
});

/** Runs one uvu file in a process group of its own, and leaves nothing of that group behind. */
export async function runFile(file: string, timeoutSeconds: number): Promise<Outcome> {
  // A file, since a pipe would stay open for as long as any stray grandchild lives.
  const log = join(tempDir(), 'output');
  const fd = openSync(log, 'a');
  const child = spawn(process.execPath, ['--import', 'tsx', file], { stdio: ['ignore', fd, fd], detached: true });
  closeSync(fd);
  await once(child, 'spawn');
  const pid = child.pid as number;
  running.add(pid);

  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    killTree(pid);
  }, timeoutSeconds * 1000);
  const [code, signal] = await once(child, 'exit');
  clearTimeout(timer);
  running.delete(pid);
  kill(-pid);

  const output = readFileSync(log, 'utf8');
  const { total, passed, skipped } = counts(output);
  let problem: string | undefined;
  if (timedOut) problem = `${total ? 'left something running' : 'timed out'}, and was killed after ${timeoutSeconds} s`;
  else if (code !== 0 && passed === total) problem = `crashed with ${signal ?? `status ${code}`}`;
  else if (total === 0) problem = 'ran no test';
  // uvu exits with 0, and says nothing, when a `before` hook throws.
  else if (code === 0 && passed < total) problem = 'has a `before` hook that threw';
  return { passed, failed: Math.max(total - passed, problem ? 1 : 0), skipped, problem, output };
}

function counts(output: string) {
  const summaries = stripVTControlCharacters(output).matchAll(/Total: +(\d+)\s+Passed: +(\d+)\s+Skipped: +(\d+)/g);
  const [, total = 0, passed = 0, skipped = 0] = [...summaries].at(-1)?.map(Number) ?? [];
  return { total, passed, skipped };
}

// Descendants are listed first, because some have left the group and only their parentage still ties them to it.
function killTree(root: number): void {
  const table = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' });
  const rows = table.split('\n').map((row) => row.trim().split(/\s+/).map(Number));
  const family = [root];
  for (const parent of family) for (const [pid, ppid] of rows) if (pid && ppid === parent) family.push(pid);
  for (const pid of [-root, ...family]) kill(pid);
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // Already gone.
  }
}
