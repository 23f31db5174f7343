// One of main.ts's processes: runs each range of seeds that it is sent, and stops at a failure.
import { explain, runSeed, tally } from './run.ts';

export interface Range {
  first: number;
  count: number;
  /** From each seed to the next. */
  step: number;
}

export interface Report {
  passed: number;
  counts: Record<string, number>;
  failure?: string;
}

process.on('message', async ({ first, count, step }: Range) => {
  const report: Report = { passed: 0, counts: {} };
  for (let seed = first; seed < first + count * step && !report.failure; seed += step) {
    const run = await runSeed(seed);
    if (run.failure) report.failure = explain(seed, run);
    else report.passed++;
    tally(run, report.counts);
  }
  process.send?.(report);
});
