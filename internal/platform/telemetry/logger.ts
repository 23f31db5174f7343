import { createRequire } from 'node:module';
import type { Log } from '../../runtime/api/telemetry.ts';
import { printable } from '../config/terminal.ts';

const pino: typeof import('pino').default = createRequire(import.meta.url)('pino');

/** The variables with which a process logs text, even if it has no terminal. */
export const TEXT_LOG_ENV = { QUADRILLE_TEXT_LOG: '1' };

/** Writes to standard error: JSON lines, or aligned text on a terminal and under `quadrille dev`. */
export function createLog(level: string, env = process.env): Log {
  // A closed pipe or a full disk must not take the service down with its log.
  process.stderr.on('error', () => {});
  const isText = process.stderr.isTTY || Boolean(env.QUADRILLE_TEXT_LOG);
  const write = (line: string) => process.stderr.write(`${isText ? readable(line) : printable(line.trimEnd())}\n`);
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime, formatters }, { write });
}

/** A stack trace follows its entry. It is indented, so that no text in an error can pass for an entry. */
function readable(line: string): string {
  const { time, level, service = '', msg, pid: _pid, traceparent: _trace, ...fields } = JSON.parse(line);
  const holder = [fields, fields.err].find((it) => typeof it?.stack === 'string');
  const stack: string[] = holder?.stack.split('\n') ?? [];
  delete holder?.stack;
  const details = Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  const entry = [new Date(time).toTimeString().slice(0, 8), level.padEnd(5), service.padEnd(9), msg, ...details];
  return [entry.join(' '), ...stack.map((frame) => `    ${frame}`)].map(printable).join('\n');
}
