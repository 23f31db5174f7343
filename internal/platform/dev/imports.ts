/** What each of a project's files imports, by real path. Installed packages are left out. */
export type Imports = Readonly<Record<string, readonly Import[]>>;

export interface Import {
  readonly file: string;
  /** As it is written in the source. */
  readonly specifier: string;
  /** An `import()` or a `require()`, which may never run. */
  readonly isDynamic: boolean;
}

/** These files and all that they lead to, through the imports that `follows` accepts. */
export function reachable(imports: Imports, from: readonly string[], follows = (_: Import) => true): string[] {
  const found = new Set(from);
  for (const file of found) for (const next of imports[file] ?? []) if (follows(next)) found.add(next.file);
  return [...found];
}
