import { execFile } from 'node:child_process';
import { basename } from 'node:path';

/** Runs a program to its end and returns what it printed. A failure is one line: the last thing it complained of. */
export function runCommand(program: string, args: string[], cwd?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const complaint = (stderr.trim() || error.message.trim()).split('\n').at(-1);
      reject(new Error(`${basename(program)}: ${complaint}`));
    });
  });
}
