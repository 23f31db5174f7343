// A project names its application once, in its package.json: { "quadrille": { "app": "src/app.ts" } }.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import { parseJson } from '../../runtime/api/json.ts';

export interface Project {
  /** The application's module. */
  readonly app: string;
  /** The default data folder. It is the same from each of the project's folders. */
  readonly data: string;
}

/** The project that the nearest package.json describes, if that names an application. */
export function findProject(folder = process.cwd()): Project | undefined {
  const path = join(folder, 'package.json');
  if (!existsSync(path)) return dirname(folder) === folder ? undefined : findProject(dirname(folder));
  const { quadrille } = readManifest(path);
  if (quadrille === undefined) return undefined;
  const { app, ...others } = Object(quadrille);
  if (typeof app !== 'string' || !app.trim() || Object.keys(others).length > 0) {
    throw new UserError(`In ${path}, write the field "quadrille" like { "app": "src/app.ts" }.`);
  }
  const fromHere = (to: string) => relative('.', resolve(folder, to));
  return { app: fromHere(app.trim()), data: fromHere('data') };
}

/** The fields of a package.json. */
export function readManifest(path: string): Record<string, unknown> {
  try {
    return Object(parseJson(readFileSync(path)));
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}
