// What an operator meets: the command line and a crash, on a quiet system and on a busy one.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../load/clock.ts';
import { fieldIn } from '../load/requests.ts';
import { SERVICES } from '../quadrille.ts';
import { median } from '../report.ts';
import { rssMiB } from '../usage.ts';
import { bookAhead } from './booking.ts';
import { type Result, type Row, type Scenario, times } from './pace.ts';
import { BOOK, type Rig } from './rig.ts';

/** Books as a careful client does: with a key, and again until it has an answer. */
function bookPatiently(rig: Rig, request = rig.nextRequest()) {
  const headers = { 'idempotency-key': request.packageInfo.tag };
  return rig.sandbox.until('a booking to be accepted', () => rig.http('POST', BOOK, request, headers));
}

/** Times `work` while this many clients book without a pause. All that they book must be scheduled exactly once. */
async function amid(rig: Rig, clients: number, work: () => Promise<number>): Promise<Result> {
  let busy = true;
  async function client() {
    while (busy) await bookPatiently(rig);
  }
  const load = Promise.all(times(clients).map(client)).catch(rig.sandbox.fail);
  if (clients > 0) await sleep(300);
  const value = await work().finally(() => (busy = false));
  await load;
  await rig.driver.audit();
  return { size: clients > 0 ? `${clients} booking` : 'idle', value, unit: 'ms', base: null };
}

export async function millisecondsOf(work: () => Promise<unknown>, runs: number): Promise<number[]> {
  const taken: number[] = [];
  while (taken.length < runs) {
    const start = now();
    await work();
    taken.push(now() - start);
  }
  return taken;
}

/** From `kill -9` until the supervisor has the service back, and a new booking has been through it. */
export async function restart(rig: Rig, service: string): Promise<number> {
  const victim = rig.sandbox.processes().find(({ name }) => name === service) ?? assert.fail(`no ${service} runs`);
  const probe = rig.nextRequest();
  let scheduled = false;
  rig.onOutcome = (outcome, event) => {
    scheduled ||= outcome === 'scheduled' && fieldIn(event, 'tag') === probe.packageInfo.tag;
  };
  const start = now();
  process.kill(victim.pid, 'SIGKILL');
  // A call that reaches the broker before the news of the death does would wait for its whole timeout.
  await rig.sandbox.until(`${service} to end`, () => rssMiB(victim.pid) === 0);
  await bookPatiently(rig, probe);
  await rig.sandbox.until(`a booking to pass ${service}`, () => scheduled, 120_000);
  rig.onOutcome = undefined;
  // No booking waits for the notifier.
  await rig.sandbox.until('the notifier', () => rig.get('/api/webhooks'));
  return now() - start;
}

export const restarts: Scenario = async (rig) => {
  const services = ['gateway', ...SERVICES];
  const light: Result[] = [];
  for (const service of services) light.push(await amid(rig, 1, () => restart(rig, service)));
  const rows: Row[] = [];
  for (const [i, service] of services.entries()) {
    rows.push([
      `Recover from kill -9 of ${service}`,
      light[i] as Result,
      await amid(rig, 32, () => restart(rig, service)),
    ]);
  }
  return rows;
};

export const traceByCli = async (rig: Rig, id: string) =>
  assert.match(await rig.cli('trace', id), /delivery\.requested[\s\S]*delivery\.scheduled/);

export const cli: Scenario = async (rig) => {
  const [id = ''] = await bookAhead(rig, 1);
  const commands = {
    async send() {
      rig.driver.sent++;
      assert.match(await rig.cli('send'), /delivery\.scheduled/);
    },
    status: async () => assert.match(await rig.cli('status'), /Nothing needs attention/),
    trace: () => traceByCli(rig, id),
  };
  const rows: Row[] = [];
  for (const [name, command] of Object.entries(commands)) {
    const time = async () => median(await millisecondsOf(command, rig.settings.rounds));
    rows.push([`\`quadrille ${name}\``, await amid(rig, 0, time), await amid(rig, 32, time)]);
  }
  return rows;
};
