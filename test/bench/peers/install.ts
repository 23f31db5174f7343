// Sets the peers up on first use. All of it lands in this folder's node_modules; delete that to start again.
// They run on the benchmark's own Node, and with Quadrille's own build of SQLite.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, stop } from 'esbuild';

const HERE = dirname(fileURLToPath(import.meta.url));
const MODULES = join(HERE, 'node_modules');
const APPS = join(MODULES, '.cache/apps');

export const programs = {
  redis: process.env.REDIS_BIN ?? 'redis-server',
  restate: join(MODULES, `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`),
  app: (name: string) => join(APPS, `${name}.mjs`),
};

export async function installPeers() {
  const [stamp, lock] = [join(MODULES, '.installed'), readFileSync(join(HERE, 'package-lock.json'), 'utf8')];
  if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== lock) {
    execFileSync('npm', ['ci'], { cwd: HERE, stdio: ['ignore', 2, 2] });
    writeFileSync(stamp, lock);
  }
  // Compiled ahead, so that no TypeScript loader counts toward a peer's memory.
  await build({
    entryPoints: ['bullmq', 'restate'].map((name) => join(HERE, `apps/${name}.ts`)),
    outdir: APPS,
    outExtension: { '.js': '.mjs' },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  await stop();
}

const versionOf = (program: string) => execFileSync(program, ['--version'], { encoding: 'utf8' }).trim();

export function peerVersions(names: string[]): string {
  const { dependencies } = JSON.parse(readFileSync(join(HERE, 'package.json'), 'utf8'));
  const versions = [];
  if (names.includes('bullmq')) {
    versions.push(`BullMQ ${dependencies.bullmq}`, versionOf(programs.redis).replace(/ sha=.*/, ''));
  }
  if (names.includes('restate')) versions.push(versionOf(programs.restate));
  return versions.join('; ');
}
