// The copy of Quadrille that is running. It is on no registry, so a new project has to depend on this very copy.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { messageOf, UserError } from '../../runtime/api/errors.ts';

const require = createRequire(import.meta.url);

export const PACKAGE_FOLDER = dirname(require.resolve('quadrille/package.json'));

export const OWN_MANIFEST: {
  version: string;
  files: string[];
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
} = require(join(PACKAGE_FOLDER, 'package.json'));

export const TARBALL = `quadrille-${OWN_MANIFEST.version}.tgz`;

export function isInstalledIn(project: string): boolean {
  const installed = join(project, 'node_modules/quadrille');
  return existsSync(installed) && realpathSync(installed) === realpathSync(PACKAGE_FOLDER);
}

/** This copy as a tarball. It is packed without its scripts, as an installed copy has no source for them to build. */
export function pack(): Buffer {
  const stage = mkdtempSync(join(tmpdir(), 'quadrille-'));
  try {
    const entries = [...OWN_MANIFEST.files, 'README.md'].filter((entry) => existsSync(join(PACKAGE_FOLDER, entry)));
    for (const entry of entries) cpSync(join(PACKAGE_FOLDER, entry), join(stage, entry), { recursive: true });
    writeFileSync(join(stage, 'package.json'), JSON.stringify({ ...OWN_MANIFEST, scripts: undefined }, null, 2));
    execFileSync('npm', ['pack', '--pack-destination', '.', '--loglevel=error'], { cwd: stage, stdio: 'pipe' });
    return readFileSync(join(stage, TARBALL));
  } catch (error) {
    throw new UserError(`Cannot pack Quadrille for the new project, which needs npm: ${messageOf(error)}`);
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}
