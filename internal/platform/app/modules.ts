// Imports a user's module, in JavaScript or TypeScript.
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { messageOf, UserError } from '../../runtime/api/errors.ts';

const OWN_CODE = fileURLToPath(new URL('../../..', import.meta.url));

let typeScript: Promise<void> | undefined;

/** The loader costs a thread, so only a process that is given a TypeScript module has it. It turns source maps on. */
async function enableTypeScript(): Promise<void> {
  const [esm, commonJs] = await Promise.all([import('tsx/esm/api'), import('tsx/cjs/api')]);
  commonJs.register();
  esm.register();
}

/** Every value that the module exports. The exports of a CommonJS module are the fields of its default export. */
export async function exportsOf(path: string): Promise<unknown[]> {
  try {
    if (/\.[cm]?tsx?$/.test(path)) typeScript ??= enableTypeScript();
    await typeScript;
    const exported = await import(pathToFileURL(resolve(path)).href);
    return [exported.default, ...Object.values(exported), ...Object.values(exported.default ?? {})].flat();
  } catch (error) {
    const message = messageOf(error).replace(/^Transform failed.*\n(.*?) ERROR:(.*)[\s\S]*/, '$1$2');
    throw new UserError(`Cannot load ${path}: ${message}${adviceOn(error as NodeJS.ErrnoException) || placeOf(error)}`);
  }
}

function adviceOn(error: NodeJS.ErrnoException | undefined): string {
  if (error?.name === 'SyntaxError' && !typeScript) return '. "node --check FILE" shows where a syntax error is.';
  if (error?.code === 'ERR_UNKNOWN_FILE_EXTENSION') return '. Only a TypeScript module can import TypeScript.';
  if (error?.code === 'ERR_UNSUPPORTED_DIR_IMPORT') return ". Name the module's file.";
  return /Cannot find \w+ 'quadrille/.test(messageOf(error)) ? ". Install quadrille in the module's project." : '';
}

/** The line of the user's own code from which an error came, if its stack shows one. */
function placeOf(error: unknown): string {
  const frames =
    (error instanceof Error && error.stack?.matchAll(/^ +at (?:.*?\()?((?:file:)?\/.*:\d+:\d+)\)?$/gm)) || [];
  const place = [...frames]
    .map(([, frame = '']) => (frame.startsWith('file:') ? fileURLToPath(frame) : frame))
    .find((frame) => !frame.startsWith(OWN_CODE) && !frame.includes('/node_modules/'));
  return place ? ` (at ${place})` : '';
}
