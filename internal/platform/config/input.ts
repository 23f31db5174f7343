import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import type { z } from 'zod';
import { isRejection, messageOf, Rejection, UserError } from '../../runtime/api/errors.ts';
import { parseJson, validate } from '../../runtime/api/json.ts';

const MAX_FILE_MIB = 64;

/** UTF-16 is what Windows PowerShell and a spreadsheet's "Unicode text" write, always after a byte order mark. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)];
  if (encoding || (isUtf8(bytes) && !bytes.includes(0))) return new TextDecoder(encoding).decode(bytes);
  const line = new TextDecoder()
    .decode(bytes)
    .split('\n')
    .findIndex((text) => text.includes('\ufffd') || text.includes('\0'));
  throw new Rejection(
    `line ${line + 1} is not text in UTF-8; save the file as text with that encoding, which spreadsheets call "CSV UTF-8"`,
  );
}

/**
 * Parses a user's text file, or standard input for "-", or explains in one line what is wrong with it. `parse` throws
 * a `Rejection` for a mistake.
 */
export function readTextFile<T>(path: string, what: string, parse: (text: string) => T): T {
  let text = '';
  try {
    if (path !== '-' && statSync(path).size > MAX_FILE_MIB * 2 ** 20)
      throw new Rejection(`it is over ${MAX_FILE_MIB} MiB`);
    text = decode(readFileSync(path === '-' ? 0 : path));
    return parse(text);
  } catch (error) {
    const lineAt = (position: string) => text.slice(0, Number(position)).split('\n').length;
    const cause = messageOf(error)
      .replace(/\s+/g, ' ')
      .replace(/at position (\d+).*/, (_, position) => `on line ${lineAt(position)}`);
    const name = path === '-' ? 'on standard input' : path;
    throw new UserError(`${isRejection(error) ? 'Bad' : 'Cannot read the'} ${what} ${name}: ${cause}`);
  }
}

export const readJsonFile = <T>(path: string, what: string, schema: z.ZodType<T>): T =>
  readTextFile(path, what, (text) => validate(schema, parseJson(Buffer.from(text))));
