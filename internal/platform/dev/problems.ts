import { printable } from '../config/terminal.ts';

/** Prints a problem that an edit can mend. */
export function complain(lines: string[]): void {
  console.error([...lines, 'Waiting for the next save.'].map(printable).join('\n'));
}
