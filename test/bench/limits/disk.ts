// The disk that a booking takes while its events are kept, and after they have been pruned.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { now } from '../load/clock.ts';
import { settle } from '../phases.ts';
import { install, manage } from '../quadrille.ts';
import { printTable, sum } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

/** Longer than a service rests between two rounds of pruning. */
const STEADY_MS = 6000;
const PRUNING_MS = 180_000;
const IN_USE =
  'SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size';

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());

const storesIn = (data: string) => readdirSync(data).filter((name) => name.endsWith('.db'));

/** SQLite keeps a pruned row's pages in the file, and uses them for later bookings. */
function bytesInUse(path: string): number {
  const db = new Database(path, { readonly: true });
  const bytes = db.prepare<[], number>(IN_USE).pluck().get() ?? 0;
  db.close();
  return bytes;
}

async function untilSteady(read: () => number) {
  for (let [least, since] = [read(), now()]; now() - since < STEADY_MS; await sleep(250)) {
    const value = read();
    if (value < least) [least, since] = [value, now()];
  }
}

export const disk = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const data = join(sandbox.folder, 'data');
    const quadrille = await install(sandbox, settings);
    quadrille.up();
    const driver = await quadrille.drive();
    await driver.book(settings.quick ? 40_000 : 100_000);
    await settle(sandbox);
    await driver.audit();
    // A clean stop empties the write-ahead logs, whose size does not depend on the number of bookings.
    await sandbox.stopAll();
    const stores = storesIn(data);
    const retained = stores.map((name) => statSync(join(data, name)).size);
    const retainedByAll = sum(filesIn(data).map((path) => statSync(path).size));

    quadrille.up({ flags: ['--retention', '100ms'] });
    await quadrille.ready();
    await sandbox.listening(quadrille.natsPort);
    await manage(quadrille.natsPort, async ({ streams }) => {
      const stream = await streams.find('delivery.scheduled');
      const isEmpty = async () => (await sleep(250).then(() => streams.info(stream))).state.messages === 0;
      await sandbox.until('every event to be pruned', isEmpty, PRUNING_MS);
    });
    const inUse = () => stores.map((name) => bytesInUse(join(data, name)));
    await untilSteady(() => sum(inUse()));
    await sandbox.stopAll();
    const kept = inUse();
    const others = filesIn(data).filter((path) => !/\.db(-wal|-shm)?$/.test(path));
    const keptByBroker = sum(others.map((path) => statSync(path).size));

    const row = (name: string, ...bytes: number[]) => [name, ...bytes.map((each) => each / driver.sent / 1000)];
    printTable(
      `Disk for each of ${driver.sent} bookings, in KB`,
      ['Store', 'Within the retention', 'Kept for good'],
      [
        ...stores.map((name, i) => row(name, retained[i] ?? 0, kept[i] ?? 0)),
        row('broker', retainedByAll - sum(retained), keptByBroker),
        row('all', retainedByAll, sum(kept) + keptByBroker),
      ],
    );
  });
