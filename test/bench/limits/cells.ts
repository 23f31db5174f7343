// What a booking costs when cells share a broker. Every cell is a whole installation, and all are loaded at once.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../support/scratch.ts';
import { fleetOf } from '../load/city.ts';
import { now } from '../load/clock.ts';
import { Driver } from '../load/driver.ts';
import { fieldIn } from '../load/requests.ts';
import { openWire } from '../load/wire.ts';
import { costOf, settle, totalOf, warmUp } from '../phases.ts';
import { manage, SERVICES, startBroker } from '../quadrille.ts';
import { printTable } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

const CONNECTIONS = 256;

async function startCell(sandbox: Sandbox, settings: Settings, cell: string, natsPort: number): Promise<Driver> {
  const port = await freePort();
  const flags = ['--cell', cell, '--data', cell, '--port', `${port}`, '--fleet', 'fleet.json'];
  const env = { NATS_URL: `nats://127.0.0.1:${natsPort}`, NODE_OPTIONS: settings.nodeOptions };
  for (const service of ['gateway', ...SERVICES]) {
    sandbox.start(`${cell} ${service}`, process.execPath, [settings.bin, 'run', service, ...flags], env);
  }
  await sandbox.listening(port);

  const subject = `${cell}.delivery.scheduled`;
  let booked = (..._) => {};
  const onScheduled = (event: string) => booked(fieldIn(event, 'packageId'), now(), fieldIn(event, 'subject'));
  sandbox.beforeClose((await openWire(natsPort, { [subject]: onScheduled }, sandbox.fail)).close);
  return new Driver(sandbox, {
    port,
    path: '/api/deliveryrequests',
    onBooked: (listener) => {
      booked = listener;
    },
    audit: (accepted) =>
      manage(natsPort, async ({ streams }) => {
        const { subjects } = (await streams.info(await streams.find(subject), { subjects_filter: subject })).state;
        if (subjects?.[subject] !== accepted) throw new Error(`${cell} has not scheduled exactly ${accepted} bookings`);
      }),
  });
}

const measure = (count: number, settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const natsPort = await freePort();
    await startBroker(sandbox, natsPort);
    writeFileSync(join(sandbox.folder, 'fleet.json'), JSON.stringify(fleetOf(settings.drones)));
    const drivers = [];
    const rates = [];
    for (const cell of Array.from({ length: count }, (_, i) => `cell-${i + 1}`)) {
      const driver = await startCell(sandbox, settings, cell, natsPort);
      rates.push(await warmUp(driver, settings.seconds.warmUp));
      drivers.push(driver);
    }

    const each = Math.ceil((Math.min(...rates) * settings.seconds.load * settings.rounds) / count);
    const loads = await Promise.all(drivers.map((driver) => driver.prepare(each, CONNECTIONS)));
    await settle(sandbox);
    const began = now();
    const cost = await costOf(sandbox, each * count, () =>
      Promise.all(loads.map((load) => load.closedLoop().then(() => load.booked()))),
    );
    const perSecond = (each * count * 1000) / (now() - began);
    for (const driver of drivers) await driver.audit();
    const broker = cost.processes.find(({ name }) => name === 'broker')?.cpu ?? 0;
    return [count, perSecond, totalOf(cost, 'cpu') - broker, broker, totalOf(cost, 'cpu'), totalOf(cost, 'pss')];
  });

export async function cells(settings: Settings) {
  const head = ['Cells', 'Bookings/s', 'Services, CPU µs', 'Broker, CPU µs', 'In all, CPU µs', 'PSS MiB'];
  printTable('Each booking, with cells on one broker', head, [await measure(1, settings), await measure(4, settings)]);
}
