// Usage: make simulate ARGS="[--seed FIRST] [--count N] [--jobs N] [--failover] [--trace]"
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { FAILOVER_EVERY, runSeed } from './run.ts';
import type { Range, Report } from './shard.ts';

const { values: flags } = parseArgs({
  options: {
    seed: { type: 'string' },
    count: { type: 'string' },
    jobs: { type: 'string' },
    failover: { type: 'boolean' },
    trace: { type: 'boolean' },
  },
});

function numberFlag(name: 'seed' | 'count' | 'jobs', fallback: number): number {
  const value = Number(flags[name] ?? fallback);
  if (Number.isInteger(value) && value >= 1 && value < 2 ** 31) return value;
  console.error(`--${name} takes a whole number from 1, and not "${flags[name]}"`);
  process.exit(2);
}

const [step, RANGE] = flags.failover ? [FAILOVER_EVERY, 25] : [1, 250];
const first = Math.ceil(numberFlag('seed', 1) / step) * step;
const count = numberFlag('count', flags.seed ? 1 : 100_000 / step);
const jobs = Math.min(numberFlag('jobs', availableParallelism()), Math.ceil(count / RANGE));

const total: Report = { passed: 0, counts: {} };
let started = 0;

async function work(): Promise<void> {
  // A run's objects all die with it, so a large young generation spares most of the garbage collection.
  const execArgv = [...process.execArgv, '--max-semi-space-size=64'];
  const shard = fork(new URL('shard.ts', import.meta.url), { execArgv });
  const died = once(shard, 'exit').then(() => []);
  while (started < count && !total.failure) {
    const range: Range = { first: first + started * step, count: Math.min(RANGE, count - started), step };
    started += range.count;
    shard.send(range);
    const [report]: Report[] = await Promise.race([once(shard, 'message'), died]);
    total.failure ??= report ? report.failure : `A process died in the ${range.count} seeds from ${range.first}.`;
    total.passed += report?.passed ?? 0;
    for (const [name, times] of Object.entries(report?.counts ?? {}))
      total.counts[name] = (total.counts[name] ?? 0) + times;
    if (total.passed % 10_000 === 0 && total.passed < count && !total.failure)
      console.log(`${total.passed} seeds so far`);
  }
  shard.kill();
}

if (flags.trace) {
  const { system, failure } = await runSeed(first);
  console.log(`${system.world.record.trace()}\n\nSeed ${first}: ${failure?.message ?? 'passed'}`);
  process.exitCode = failure ? 1 : 0;
} else {
  await Promise.all(Array.from({ length: jobs }, work));
  const lines = Object.entries(total.counts)
    .sort()
    .map(([name, times]) => `${String(times).padStart(9)}  ${name}`);
  console.log(total.failure ?? lines.join('\n'));
  console.log(`\n${total.passed} of ${count} seeds passed in ${process.uptime().toFixed(0)} s`);
  process.exitCode = total.failure ? 1 : 0;
}
