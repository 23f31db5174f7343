import { appendFileSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { App } from '../app/application.ts';
import { readManifest } from '../config/project.ts';
import { print } from '../config/terminal.ts';
import { filesOf, nameFrom } from './files.ts';
import { dependsOnQuadrille, manifestFrom } from './manifest.ts';
import { isInstalledIn, pack, TARBALL } from './own-package.ts';

const IGNORED = ['/node_modules/', '/data/'];
/** node-gyp writes a package's path into a makefile without escaping these. */
const UNFIT_FOR_MAKE = /[#$&'"`();]/;
const VENDORED = `vendor/${TARBALL}`;

/** Makes a project from an example. It adds to a package.json and a .gitignore, and changes no other file that exists. */
export function init(dir: string, example: string, defaultApp: App): void {
  const folder = resolve(dir);
  const name = nameFrom(basename(folder), defaultApp.name);
  const manifestPath = join(folder, 'package.json');
  const existing = existsSync(manifestPath) ? readManifest(manifestPath) : undefined;
  const hasThisCopy = existing !== undefined && dependsOnQuadrille(existing) && isInstalledIn(folder);
  const files = new Map<string, string | Buffer>(filesOf(example, name));
  try {
    refuseToOverwrite(folder, [...files.keys(), ...(hasThisCopy ? [] : [VENDORED])]);
    if (existing && existing.type !== 'module') refuseCommonJs(folder);
    const manifest = manifestFrom(existing ?? {}, name, hasThisCopy ? undefined : `file:${VENDORED}`);
    if (!hasThisCopy) files.set(VENDORED, pack());
    files.set('package.json', `${JSON.stringify(manifest, null, 2)}\n`);
    for (const path of files.keys()) mkdirSync(dirname(join(folder, path)), { recursive: true });
    for (const [path, content] of files) writeFileSync(join(folder, path), content);
    addIgnored(join(folder, '.gitignore'));
  } catch (error) {
    throw error instanceof UserError ? error : new UserError(`Cannot make a project in ${folder}: ${messageOf(error)}`);
  }
  const path = relative('.', folder);
  print(
    `Made the application ${name} in ${folder}. To run it:`,
    '',
    ...(path ? [`  cd ${quoted(path)}`] : []),
    '  npm install',
    '  npm run dev',
    '',
    'README.md says what to try. The manual is in node_modules/quadrille/docs.',
  );
  const [sign] = (!hasThisCopy && UNFIT_FOR_MAKE.exec(folder)) || [];
  if (sign) print(`If npm has to compile SQLite, the ${sign} in this path can make that fail. Then move the project.`);
}

function refuseToOverwrite(folder: string, paths: string[]): void {
  const taken = paths.filter((path) => lstatSync(join(folder, path), { throwIfNoEntry: false }));
  if (taken.length === 0) return;
  throw new UserError(`${folder} already has ${taken.join(', ')}. Nothing was written: choose an empty folder.`);
}

/** Making the package a module would change the meaning of its .js files. */
function refuseCommonJs(folder: string, inner = ''): void {
  for (const entry of readdirSync(join(folder, inner), { withFileTypes: true })) {
    const path = join(inner, entry.name);
    if (entry.isDirectory() && !/^(node_modules$|\.)/.test(entry.name)) refuseCommonJs(folder, path);
    if (!entry.isFile() || !entry.name.endsWith('.js')) continue;
    throw new UserError(
      `A project needs "type": "module", which could break ${path}. Nothing was written: choose an empty folder.`,
    );
  }
}

function addIgnored(path: string): void {
  const text = existsSync(path) ? readFileSync(path, 'utf8') : '';
  const lines = IGNORED.filter((line) => !text.split(/\r?\n/).includes(line));
  appendFileSync(path, `${/[^\n]$/.test(text) ? '\n' : ''}${lines.map((line) => `${line}\n`).join('')}`);
}

/** As a shell needs it. */
function quoted(path: string): string {
  const safe = path.startsWith('-') ? `./${path}` : path;
  return /^[\w./-]+$/.test(safe) ? safe : `'${safe.replaceAll("'", "'\\''")}'`;
}
