import { copyFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import type { Profiler } from 'node:inspector';
import { join } from 'node:path';
import { printTable, sum } from './report.ts';
import type { Sandbox } from './sandbox.ts';

const SHOWN = 15;
const NOT_SERVICES = ['supervisor', 'broker', 'watchdog'];

function printHottest(file: string) {
  const { nodes }: Profiler.Profile = JSON.parse(readFileSync(file, 'utf8'));
  const samples = new Map<string, number>();
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    if (functionName === '(idle)') continue;
    const place = url && `${url.replace(/.*\/(node_modules|dist)\//, '')}:${lineNumber + 1}`;
    const name = `${functionName || '(anonymous)'} ${place}`;
    samples.set(name, (samples.get(name) ?? 0) + hitCount);
  }
  const busy = sum([...samples.values()]);
  const hottest = [...samples].sort(([, a], [, b]) => b - a).slice(0, SHOWN);
  printTable(
    file,
    ['% of busy samples', 'Function, by its own time'],
    hottest.map(([name, count]) => [(100 * count) / busy, name]),
  );
}

/** Profiles the services between `start` and `finish`, and keeps <name>.cpuprofile in `folder`. */
export function profiler(sandbox: Sandbox, folder: string) {
  const services = () => sandbox.processes().filter(({ name }) => !NOT_SERVICES.includes(name));
  const toggle = () => {
    for (const { pid } of services()) process.kill(pid, 'SIGUSR2');
  };
  return {
    nodeOption: `--import=${new URL('profile-preload.mjs', import.meta.url)}`,
    start: toggle,
    async finish() {
      toggle();
      mkdirSync(folder, { recursive: true });
      for (const { name, pid } of services()) {
        const [written, kept] = [join(sandbox.folder, `${pid}.cpuprofile`), join(folder, `${name}.cpuprofile`)];
        await sandbox.until(`the profile of ${name}`, () => existsSync(written));
        copyFileSync(written, kept);
        printHottest(kept);
      }
    },
  };
}
