import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { type BuildResult, context, type Message, type Metafile, stop } from 'esbuild';
import type { Imports } from './imports.ts';

/** The state of the code, and the files that have changed since the last state that was sound. */
export type Sources =
  { kind: 'sound'; imports: Imports; changed: ReadonlySet<string> } | { kind: 'broken'; errors: string[] };

/**
 * Reports the state of these modules and of all that they import, at once and after each save. Returns how to stop.
 * esbuild polls each path that it read or looked for, so it also sees a file that is replaced, or that was missing.
 */
export async function watchSources(
  modules: string[],
  onState: (sources: Sources) => void,
): Promise<() => Promise<void>> {
  const hashes = new Map<string, string | undefined>();
  let changed = new Set<string>();

  function onEnd({ errors, metafile }: BuildResult): void {
    const imports = errors.length === 0 && metafile ? importsIn(metafile) : undefined;
    for (const file of new Set([...hashes.keys(), ...Object.keys(imports ?? {})])) {
      const hash = hashOf(file);
      if (hash !== hashes.get(file)) changed.add(file);
      hashes.set(file, hash);
    }
    onState(imports ? { kind: 'sound', imports, changed } : { kind: 'broken', errors: errors.flatMap(linesOf) });
    if (imports) changed = new Set();
  }

  const watcher = await context({
    entryPoints: modules.map((path, i) => ({ in: path, out: String(i) })),
    bundle: true,
    packages: 'external',
    external: ['*.node'],
    platform: 'node',
    format: 'esm',
    metafile: true,
    // Nothing is written: only the errors and the imports are of use.
    write: false,
    outdir: 'unused',
    logLevel: 'silent',
    plugins: [{ name: 'report', setup: (build) => build.onEnd(onEnd) }],
  });
  await watcher.watch();
  return stop;
}

const importsIn = ({ inputs }: Metafile): Imports =>
  Object.fromEntries(
    Object.entries(inputs).map(([file, { imports }]) => [
      fileNamed(file),
      imports
        .filter(({ external }) => !external)
        .map(({ path, original = path, kind }) => ({
          file: fileNamed(path),
          specifier: original,
          isDynamic: kind !== 'import-statement',
        })),
    ]),
  );

function hashOf(file: string): string | undefined {
  try {
    return createHash('sha256').update(readFileSync(file)).digest('hex');
  } catch {
    return undefined;
  }
}

const linesOf = ({ text, location }: Message): string[] =>
  location
    ? [
        `${location.file}:${location.line}:${location.column + 1}: ${text}`,
        `    ${location.lineText.trim().replaceAll('\t', ' ').slice(0, 200)}`,
      ]
    : [text];

/** esbuild adds an import's attributes to the name of a file that is imported in more than one way. */
const fileNamed = (input: string) => resolve(input.replace(/ with \{.*\}$/, ''));
