// A shop's look-ups and its export, on a full store.
import assert from 'node:assert/strict';
import { figure, median, printTable } from '../report.ts';
import { rssMiB } from '../usage.ts';
import { listed } from './deliveries.ts';
import { millisecondsOf } from './operating.ts';
import { BOOK, type Rig } from './rig.ts';

const JSON_ONLY = { accept: 'application/json' };
const RUNS = 9;
const BOOKINGS = 200;

/** An owner's key makes the same search as an operator's `ownerId`. `oldest` is the farthest from each index's new end. */
export async function timeLookUps(rig: Rig, oldest: string) {
  const { ownerId, createdAt, packageInfo, trackingUrl } = await rig.get(`/api/deliveries/${oldest}`);
  const { packageId } = packageInfo;
  const middle = (Date.parse(createdAt) + Date.parse((await listed(rig, {}))[0].createdAt)) / 2;
  const [early, halfway] = [Date.parse(createdAt) + 1, middle].map((time) => new Date(time).toISOString());
  const filters = {
    'By package': { packageId },
    'By package and status': { packageId, status: 'scheduled' },
    'By the end of the id': { shortId: oldest.slice(-8) },
    'From halfway': { from: halfway },
    'Until halfway': { to: halfway },
    'Until halfway, with a status': { to: halfway, status: 'scheduled' },
    'The first millisecond': { from: createdAt, to: early },
  };
  const timed = async (work: () => Promise<unknown>) => {
    const taken = await millisecondsOf(work, RUNS);
    return [median(taken), Math.max(...taken)];
  };
  const rows: (string | number)[][] = [];
  for (const [name, filter] of Object.entries(filters)) {
    rows.push([
      name,
      ...(await timed(() => listed(rig, { ...filter, ownerId }))),
      ...(await timed(() => listed(rig, filter))),
    ]);
  }
  const track = async () => assert((await rig.http('GET', new URL(trackingUrl).pathname, undefined, JSON_ONLY)).status);
  rows.push(['A tracking link', ...(await timed(track)), '', '']);
  const columns = ['Look-up', `An owner's, median of ${RUNS}, ms`, 'Slowest', "Everyone's, ms", 'Slowest'];
  printTable(`With ${figure(rig.driver.sent)} deliveries stored`, columns, rows);
}

/** Exports everything, while one client books. */
export async function timeExport(rig: Rig) {
  const gateway = rig.sandbox.processes().find(({ name }) => name.includes('gateway')) ?? assert.fail('no gateway');
  const book = () => millisecondsOf(() => rig.http('POST', BOOK, rig.nextRequest(), { prefer: 'wait=20' }), BOOKINGS);
  const alone = await book();
  const [stored, start, memory] = [rig.driver.sent, performance.now(), [rssMiB(gateway.pid)]];
  const response = await fetch(`http://127.0.0.1:${rig.port}/api/deliveries`, { headers: { accept: 'text/csv' } });
  async function read() {
    let lines = 0;
    for await (const chunk of response.body ?? []) {
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) {
        if (++lines % 1000 === 0) memory.push(rssMiB(gateway.pid));
      }
    }
    assert.equal(lines - 1, stored);
    return (performance.now() - start) / 1000;
  }
  const [seconds, during] = await Promise.all([read(), book()]);
  const halves = [memory.slice(0, memory.length / 2), memory.slice(memory.length / 2)];
  printTable(
    `Exporting ${figure(stored)} deliveries as CSV`,
    ['', 'Result'],
    [
      ['Rows a second', stored / seconds],
      ["The gateway's memory before, MiB", memory[0]],
      ['Its peak in the first half, MiB', Math.max(...halves[0])],
      ['Its peak in the second half, MiB', Math.max(...halves[1])],
      ['A booking without the export, median ms', median(alone)],
      ['A booking during it, median ms', median(during)],
      ['The slowest of those, ms', Math.max(...during)],
    ],
  );
}
