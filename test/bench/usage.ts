// What processes cost, read from Linux's /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { sum } from './report.ts';

const MICROSECONDS_PER_TICK = 10_000;

function read(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'latin1');
  } catch {
    return ''; // The process has ended.
  }
}

/** The fields of `stat` after the command's name, which may itself hold spaces. */
function statOf(pid: number): number[] {
  const text = read(`${pid}/stat`);
  return text
    .slice(text.lastIndexOf(')') + 2)
    .split(' ')
    .map(Number);
}

export function descendantsOf(ancestor: number): number[] {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = new Map(all.map((pid) => [pid, statOf(pid)[1]]));
  const below = (parent: number): number[] =>
    all.filter((pid) => parents.get(pid) === parent).flatMap((pid) => [pid, ...below(pid)]);
  return below(ancestor);
}

export const commandOf = (pid: number) => read(`${pid}/cmdline`).replaceAll('\0', ' ').trim();

export const cpuMicroseconds = (pid: number) => sum(statOf(pid).slice(11, 13)) * MICROSECONDS_PER_TICK;

/** Time that any core was busy, or was taken away by the host. */
export function machineMicroseconds(): number {
  const [user = 0, nice = 0, system = 0, , , ...interruptsAndSteal] = read('stat').split(/\s+/, 9).slice(1).map(Number);
  return sum([user, nice, system, ...interruptsAndSteal]) * MICROSECONDS_PER_TICK;
}

const mebibytes = (path: string, field: RegExp) => Number(field.exec(read(path))?.[1] ?? 0) / 1024;

export const rssMiB = (pid: number) => mebibytes(`${pid}/status`, /^VmRSS:\s+(\d+)/m);

/** Shares each page among the processes that map it, so unlike RSS it can be summed. Slow to read. */
export const pssMiB = (pid: number) => mebibytes(`${pid}/smaps_rollup`, /^Pss:\s+(\d+)/m);
