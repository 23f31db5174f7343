// Compares systems in interleaved rounds, because a machine's speed drifts over minutes.
import { figure, printTable, progress, spread } from './report.ts';
import { Sandbox } from './sandbox.ts';

/** One run's results, by column. A system need not have them all. */
export type Figures = Record<string, number | undefined>;

/** Measures each system once a round, in a fresh sandbox. */
export async function interleave<Name extends string>(
  names: Name[],
  rounds: number,
  measure: (name: Name, sandbox: Sandbox) => Promise<Figures>,
): Promise<Map<Name, Figures[]>> {
  const runs = new Map(names.map((name) => [name, [] as Figures[]]));
  for (let round = 0; round < rounds; round++) {
    // The order rotates, so that no system always runs first.
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const run = await Sandbox.use((sandbox) => measure(name, sandbox));
      runs.get(name)?.push(run);
      const figures = Object.entries(run).flatMap(([column, value]) => (value ? `${figure(value)} ${column}` : []));
      progress(`Round ${round + 1}, ${name}: ${figures.join(', ')}`);
    }
  }
  return runs;
}

/** Prints each system's figures, and then those of the `pairs` that ran, as ratios within each round. */
export function printRounds<Name extends string>(
  runs: Map<Name, Figures[]>,
  titleOf: (name: Name) => string,
  pairs: [Name, Name][],
) {
  const [some = []] = runs.values();
  const columns = Object.keys(some[0] ?? {});
  function cells(name: Name, divisor?: Name) {
    const by = (column: string, round: number) => (divisor ? Number(runs.get(divisor)?.[round]?.[column]) : 1);
    const values = (column: string) => runs.get(name)?.map((run, round) => Number(run[column]) / by(column, round));
    return columns.map((column) => spread(values(column)?.filter(Number.isFinite) ?? []));
  }
  printTable(
    `Median (range) of ${some.length}; every run passed its audit`,
    ['System', ...columns],
    [...runs.keys()].map((name) => [titleOf(name), ...cells(name)]),
  );
  const ratios = pairs
    .filter((pair) => pair.every((name) => runs.has(name)))
    .map(([name, divisor]) => [`${titleOf(name)} ÷ ${titleOf(divisor)}`, ...cells(name, divisor)]);
  if (ratios.length > 0) printTable('Ratios within each round', ['Ratio', ...columns], ratios);
}
