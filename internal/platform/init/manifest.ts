import { UserError } from '../../runtime/api/errors.ts';
import { OWN_MANIFEST } from './own-package.ts';

type Manifest = Record<string, unknown>;

const SCRIPTS = {
  dev: 'quadrille dev',
  start: 'quadrille up',
  test: 'node --import tsx --test test/*.test.ts',
  check: 'tsc && quadrille check',
};

/** What `npm init` writes in place of a test. */
const NO_TEST = /^echo "Error: no test specified"/;

export const dependsOnQuadrille = ({ dependencies, devDependencies }: Manifest): boolean =>
  'quadrille' in { ...Object(dependencies), ...Object(devDependencies) };

/** A package.json with what a project needs added to it. `source` replaces where it gets Quadrille from. */
export function manifestFrom(existing: Manifest, name: string, source: string | undefined): Manifest {
  const scripts: Record<string, string> = { ...Object(existing.scripts) };
  if (NO_TEST.test(scripts.test ?? '')) delete scripts.test;
  const taken = Object.entries(SCRIPTS).find(([script, command]) => (scripts[script] ?? command) !== command);
  if (existing.quadrille !== undefined || taken) {
    const what = taken ? `the script "${taken[0]}"` : 'the field "quadrille"';
    throw new UserError(`package.json already has ${what}. Nothing was written: choose an empty folder.`);
  }
  const { typescript, '@types/node': nodeTypes } = OWN_MANIFEST.devDependencies;
  const tools = { '@types/node': nodeTypes, tsx: OWN_MANIFEST.dependencies.tsx, typescript };
  const dependencies = { ...Object(existing.dependencies), ...(source && { quadrille: source }) };
  const devDependencies = { ...tools, ...Object(existing.devDependencies) };
  for (const listed in dependencies) delete devDependencies[listed];
  return {
    name,
    private: true,
    ...existing,
    type: 'module',
    quadrille: { app: 'src/app.ts' },
    scripts: { ...scripts, ...SCRIPTS },
    dependencies,
    devDependencies,
    // SQLite is the one dependency whose install script is needed.
    allowScripts: { 'better-sqlite3': true, esbuild: false, protobufjs: false, ...Object(existing.allowScripts) },
  };
}
