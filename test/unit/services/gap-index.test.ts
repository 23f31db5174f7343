import assert from 'node:assert/strict';
import fc from 'fast-check';
import { test } from 'uvu';
import { type Gap, GapIndex } from '../../../internal/drones/services/drone/scheduling/gap-index.ts';
import { Chance } from '../../../internal/testing/chance.ts';

const second = fc.integer({ min: 0, max: 60 });
const step = fc.record({
  start: second,
  length: second,
  drone: fc.nat(3),
  from: second,
  wanted: fc.integer({ min: 1, max: 40 }),
});

/** Soonest; then the tightest fit, which is the one that starts last. */
function soonestIn(gaps: Gap[], from: number, length: number): number | undefined {
  const starts = gaps.filter(({ start, end }) => Math.max(start, from) + length <= end).map(({ start }) => start);
  const begun = starts.filter((start) => start <= from);
  if (begun.length > 0) return Math.max(...begun);
  return starts.length > 0 ? Math.min(...starts) : undefined;
}

test('the index finds what a search of a plain list finds, as gaps come and go', () => {
  const property = fc.property(fc.array(step, { minLength: 50, maxLength: 200 }), (steps) => {
    const index = new GapIndex();
    const gaps = new Map<string, Gap>();
    for (const { start, length, drone, from, wanted } of steps) {
      const key = `${start} ${drone}`;
      const known = gaps.get(key);
      if (known) {
        index.remove(start, known.end, drone);
        gaps.delete(key);
      } else {
        index.add(start, start + length, drone);
        if (length > 0) gaps.set(key, { start, end: start + length, drone });
      }
      const found = index.soonest(from, wanted);
      assert.equal(found?.start, soonestIn([...gaps.values()], from, wanted));
      if (!found) continue;
      assert.equal(found.end, gaps.get(`${found.start} ${found.drone}`)?.end);
      assert.ok(Math.max(found.start, from) + wanted <= found.end);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test('so does an index of several levels, as it grows and is emptied again', () => {
  const chance = new Chance(1);
  const below = (n: number) => chance.between(0, n - 1);
  const index = new GapIndex();
  const gaps: Gap[] = [];
  const check = () => {
    const [from, wanted] = [below(6000), 1 + below(chance.pick([20, 500]))];
    const start = soonestIn(gaps, from, wanted);
    const fitting = gaps.filter((gap) => gap.start === start && Math.max(gap.start, from) + wanted <= gap.end);
    const byDrone = fitting.sort((a, b) => a.drone - b.drone);
    assert.deepEqual(index.soonest(from, wanted), byDrone.at(start !== undefined && start <= from ? 0 : -1));
  };
  for (let round = 0; round < 2; round++) {
    for (let drone = 0; drone < 8000; drone++) {
      const start = below(5000);
      const end = start + 1 + below(chance.happens(0.01) ? 500 : 20);
      gaps.push({ start, end, drone });
      index.add(start, end, drone);
      if (drone % 20 === 0) check();
    }
    while (gaps.length > 0) {
      const [{ start, end, drone }] = gaps.splice(below(gaps.length), 1);
      index.remove(start, end, drone);
      if (gaps.length % 20 === 0) check();
    }
  }
});

test.run();
