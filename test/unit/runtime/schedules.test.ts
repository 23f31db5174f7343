import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { defineEvent, defineService, onSchedule, z } from '../../../internal/runtime/index.ts';
import { simulate } from '../../../internal/testing/index.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const Ran = defineEvent({ type: 'report.ran', summary: '', data: z.object({ at: z.string() }) });

const reports = (schedule, before = () => {}) =>
  defineService({
    name: 'reports',
    handlers: [schedule].flat().map((each) =>
      onSchedule('report', each, { emits: [Ran] }, (time, { emit }) => {
        const at = new Date(time).toISOString().slice(5, 16);
        before(at);
        emit(Ran, { at });
      }),
    ),
  });
const runs = (simulation) => simulation.emitted(Ran).map(({ at }) => at);

async function runsOf(schedule, start, duration) {
  const simulation = await simulate([reports(schedule)], { start: new Date(start) });
  await simulation.advance(duration);
  return runs(simulation);
}

test('a time of day runs once on the day that skips it, and once on the day that repeats it', async () => {
  const berlin = { cron: '30 2 * * *', timeZone: 'Europe/Berlin' };
  assert.equal(await runsOf(berlin, '2030-03-30T00:00Z', 3 * DAY), ['03-30T01:30', '03-31T01:00', '04-01T00:30']);
  assert.equal(await runsOf(berlin, '2030-10-26T00:00Z', 3 * DAY), ['10-26T00:30', '10-27T00:30', '10-28T01:30']);
});

test('a restart in the repeated hour does not run it again', async () => {
  const service = reports({ cron: '30 1 * * *', timeZone: 'America/New_York' });
  const simulation = await simulate([service], { start: new Date('2030-11-03T05:00Z') });
  await simulation.advance(70 * MINUTE);
  await simulation.restart(service);
  await simulation.advance(2 * HOUR);
  assert.equal(runs(simulation), ['11-03T05:30']);
});

test('an hourly schedule keeps its pace through the repeated hour', async () => {
  const hourly = { cron: '0 * * * *', timeZone: 'America/New_York' };
  assert.equal(await runsOf(hourly, '2030-11-03T04:30Z', 3 * HOUR), ['11-03T05:00', '11-03T06:00', '11-03T07:00']);
});

test('all the times that an outage misses make one run', async () => {
  const service = reports({ cron: '*/10 * * * *' });
  const simulation = await simulate([service]);
  await simulation.advance(15 * MINUTE);
  simulation.stop(service);
  await simulation.advance(3 * DAY);
  await simulation.restart(service);
  await simulation.advance(10 * MINUTE);
  assert.equal(runs(simulation), ['01-01T00:10', '01-01T00:20', '01-04T00:20']);
});

test('a run that keeps failing holds up no later one, and can be replayed for its own time', async () => {
  let isBroken = true;
  const service = reports({ cron: '* * * * *' }, (at) => {
    if (isBroken && at === '01-01T00:01') throw new Error('broken');
  });
  const simulation = await simulate([service]);
  await simulation.advance(2.5 * MINUTE);
  assert.equal(runs(simulation), ['01-01T00:02']);
  await simulation.advance(2 * MINUTE);
  isBroken = false;
  await simulation.request('rpc.reports.runtime.replayLetter', { id: simulation.deadLetters[0].id });
  await simulation.advance(MINUTE);
  assert.equal(runs(simulation), ['01-01T00:02', '01-01T00:03', '01-01T00:04', '01-01T00:01', '01-01T00:05']);
});

test('a changed schedule replaces the planned run, and a removed one leaves nothing', async () => {
  const simulation = await simulate([reports({ cron: '0 9 * * *' })]);
  await simulation.restart(reports({ cron: '0 9 * * *', timeZone: 'Asia/Kolkata' }));
  await simulation.advance(DAY);
  await simulation.restart(reports([]));
  await simulation.advance(2 * DAY);
  assert.equal(runs(simulation), ['01-01T03:30']);
  assert.equal(simulation.deadLetters, []);
});

test('a run has the same event ids whenever it is done, as after a restore', async () => {
  const ids = [];
  for (const start of ['2030-01-01T07:00Z', '2030-01-01T08:30Z']) {
    const simulation = await simulate([reports({ cron: '0 9 * * *' })], { start: new Date(start) });
    await simulation.advance(3 * HOUR);
    ids.push(simulation.events.map(({ id }) => id));
  }
  assert.is(ids[0].length, 1);
  assert.equal(ids[0], ids[1]);
});

test('through crashes and losses, each day runs exactly once', async () => {
  for (let seed = 1; seed <= 15; seed++) {
    const simulation = await simulate([reports({ cron: '0 0 9 * * *' })], { seed, faults: true });
    await simulation.advance(3 * DAY);
    await simulation.settle();
    assert.equal(runs(simulation), ['01-01T09:00', '01-02T09:00', '01-03T09:00'], `seed ${seed}`);
  }
});

test('mistakes in a schedule are named when it is declared', () => {
  for (const [schedule, message] of [
    ['0 9 * * *', /needs a schedule, like/],
    [{ cron: '9 * *' }, /five fields, or six/],
    [{ cron: '61 * * * *' }, /minute: 61/],
    [{ cron: '0 0 30 2 *' }, /no such day exists/],
    [{ cron: '0 9 * * *', timeZone: 'Mars/Olympus' }, /is not a time zone/],
    [{ cron: '0 9 * * *', timezone: 'UTC' }, /unknown field "timezone"/],
  ]) {
    assert.throws(() => reports(schedule), message);
  }
});

test.run();
