import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { test } from 'uvu';
import { Changelog } from '../../internal/runtime/replication/changelog.ts';
import { ChangelogWriter } from '../../internal/runtime/replication/writer.ts';
import { SimulatedBus } from '../../internal/testing/jetstream/bus.ts';
import { copySubject } from '../../streams/topology.ts';
import { LIKELIHOOD, MISHAPS } from './failover/mishaps.ts';
import { explain, FAILOVER_EVERY, runSeed, tally } from './run.ts';

const seeds = (count: number) => Array.from({ length: count }, (_, i) => (i + 1) * FAILOVER_EVERY);

test('the first seeds with failover pass, and between them meet every fault', async () => {
  const counts = {};
  for (const seed of seeds(30)) {
    const run = await runSeed(seed);
    if (run.failure) assert.fail(explain(seed, run));
    tally(run, counts);
  }
  for (const what of [...Object.keys({ ...LIKELIHOOD, ...MISHAPS }), 'lost disk', 'takeover']) {
    assert.ok(counts[`failover ${what}`], `there was no ${what}`);
  }
  assert.ok(counts['operation wipe'], 'there was no wipe');
});

test('a seed with failover repeats exactly', async () => {
  const story = async (seed: number) => (await runSeed(seed)).system.world.record.trace();
  for (const seed of seeds(3)) assert.equal(await story(seed), await story(seed));
});

const { append, readLast } = SimulatedBus.prototype;

const BUGS = {
  'no fence'() {
    mock.method(SimulatedBus.prototype, 'append', async function (this: SimulatedBus, subject, bytes, last) {
      if (await append.call(this, subject, bytes, last)) return true;
      // A repeat within a term is still refused, so that only the fence between terms is missing.
      const { head } = await new Changelog(this, 'ledger').state();
      const isOvertaken = last.onSubject > 0 && head && !subject.endsWith(head.term.id);
      return (
        Boolean(isOvertaken) && (await this.publish([{ subject, body: Buffer.from(bytes).toString('latin1') }])) > 0
      );
    });
  },

  'output before replication'() {
    const { confirm } = ChangelogWriter.prototype;
    mock.method(ChangelogWriter.prototype, 'confirm', async function (this: ChangelogWriter) {
      const confirmed = confirm.call(this);
      // The seeding itself still waits, as no service runs yet.
      if (this.storedSnapshot === 0) await confirmed;
      else confirmed.catch(() => {});
    });
  },

  /** A standby takes whatever the changelog ends with for all that there was. */
  'takeover by a stale standby'() {
    mock.method(SimulatedBus.prototype, 'readLast', async function (this: SimulatedBus, stream, subject) {
      if (subject !== copySubject.witness('ledger')) return readLast.call(this, stream, subject);
      const { head } = await new Changelog(this, 'ledger').state();
      return head?.snapshot ? { body: JSON.stringify({ seq: head.seq, term: head.term }) } : undefined;
    });
  },
};

/** Only wrong output counts, and not a run that merely gets stuck. */
const WRONG_OUTPUT = /a stale answer|has another row|is 0 times|is ordered twice|is reported again/;

for (const [bug, plant] of Object.entries(BUGS)) {
  test(`the simulation catches a planted bug: ${bug}`, async () => {
    plant();
    try {
      for (const seed of seeds(150).filter((_, i) => (i + 1) % 3 > 0)) {
        const { failure } = await runSeed(seed);
        if (WRONG_OUTPUT.test(failure?.message ?? '')) return;
      }
      assert.fail('no seed caught it');
    } finally {
      mock.reset();
    }
  });
}

test.run();
