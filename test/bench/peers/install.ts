// Sets the peers up on first use. All of it lands in this folder's node_modules; delete that to start again.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build, stop } from 'esbuild';
import { progress } from '../report.ts';

const HERE = dirname(fileURLToPath(import.meta.url));
const MODULES = join(HERE, 'node_modules');
const CACHE = join(MODULES, '.cache');
const FETCHED_NODE = join(CACHE, 'node/bin/node');

// Restate's SDK needs Node 22. BullMQ gets the same one, so neither peer is held back by an old runtime.
const NODE =
  process.env.PEER_NODE ?? (Number.parseInt(process.versions.node, 10) >= 22 ? process.execPath : FETCHED_NODE);

export const programs = {
  node: NODE,
  redis: process.env.REDIS_BIN ?? 'redis-server',
  restate: join(MODULES, `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`),
  app: (name: string) => join(CACHE, `apps/${name}.mjs`),
};

const outputOf = (command: string, ...args: string[]) => execFileSync(command, args, { encoding: 'utf8' }).trim();
const run = (command: string, ...args: string[]) => execFileSync(command, args, { cwd: HERE, stdio: ['ignore', 2, 2] });

/** Does `step` unless it was last done for the same `state`. */
function unlessDone(name: string, state: string, step: () => void) {
  const stamp = join(MODULES, `.${name}`);
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === state) return;
  step();
  writeFileSync(stamp, state);
}

export async function installPeers() {
  unlessDone('installed', readFileSync(join(HERE, 'package-lock.json'), 'utf8'), () => run('npm', 'ci'));
  if (NODE === FETCHED_NODE && !existsSync(NODE)) {
    progress('The peers need Node 22 or later. PEER_NODE names none, so micromamba is asked for one.');
    run('micromamba', 'create', '--yes', '--quiet', '--prefix', join(CACHE, 'node'), '-c', 'conda-forge', 'nodejs=24');
  }
  unlessDone('sqlite-built', outputOf(NODE, '--version'), () => {
    const headers = resolve(outputOf(NODE, '--print', 'process.execPath'), '../..');
    progress("Building SQLite for the peers' Node, which takes a minute or two.");
    run('npm', 'run', '--silent', 'sqlite', '--', headers);
  });
  // Compiled ahead, so that no TypeScript loader counts toward a peer's memory.
  await build({
    entryPoints: ['bullmq', 'restate', 'count'].map((name) => join(HERE, `apps/${name}.ts`)),
    outdir: join(CACHE, 'apps'),
    outExtension: { '.js': '.mjs' },
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });
  await stop();
}

export function peerVersions(names: string[]): string {
  const { dependencies } = JSON.parse(readFileSync(join(HERE, 'package.json'), 'utf8'));
  const versions = [`Peers: Node ${outputOf(NODE, '--version')}`];
  if (names.includes('bullmq')) {
    versions.push(`BullMQ ${dependencies.bullmq}`, outputOf(programs.redis, '--version').replace(/ sha=.*/, ''));
  }
  if (names.includes('restate')) versions.push(outputOf(programs.restate, '--version'));
  return versions.join('; ');
}
