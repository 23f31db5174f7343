// Quadrille as a system under test, through its command line and with its defaults.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type JetStreamManager, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { findBroker } from '../../internal/platform/broker/locate.ts';
import { repoPath } from '../support/node.ts';
import { freePort } from '../support/scratch.ts';
import { fleetOf } from './load/city.ts';
import { now } from './load/clock.ts';
import { Driver, type Target } from './load/driver.ts';
import { fieldIn } from './load/requests.ts';
import { openWire } from './load/wire.ts';
import { auditTables } from './peers/audit.ts';
import type { Sandbox } from './sandbox.ts';
import type { Settings } from './settings.ts';

export const SERVICES = ['package', 'drone', 'delivery', 'notifier'];
export const NATS_SERVER = await findBroker();

export async function startBroker(sandbox: Sandbox, port: number, flags: string[] = []) {
  const address = ['--addr', '127.0.0.1', '--port', `${port}`];
  sandbox.start('broker', NATS_SERVER, ['--jetstream', '--store_dir', '.', ...address, ...flags]);
  await sandbox.listening(port);
}

export async function manage<T>(port: number, work: (manager: JetStreamManager) => Promise<T>): Promise<T> {
  const connection = await connect({ servers: `127.0.0.1:${port}` });
  try {
    return await work(await jetstreamManager(connection, { timeout: 60_000 }));
  } finally {
    await connection.close();
  }
}

/** The driver heard each request's own event, so an equal count in the stream means exactly one each. */
async function audit(manager: JetStreamManager, accepted: number) {
  const stream = await manager.streams.find('delivery.scheduled');
  const { subjects = {} } = (await manager.streams.info(stream, { subjects_filter: 'delivery.*' })).state;
  if (subjects['delivery.scheduled'] !== accepted || subjects['delivery.failed']) {
    throw new Error(`${accepted} requests were accepted, but the stream holds ${JSON.stringify(subjects)}`);
  }
}

/** An application that takes the driver's requests, and emits `delivery.scheduled` for each. */
export interface Workload {
  flags: string[];
  services: string[];
  /** A further check of the stores in this data folder. */
  audit?(data: string, accepted: number): void;
}

export const DRONE_BOOKING: Workload = { flags: ['--fleet', 'fleet.json'], services: SERVICES };

export const THREE_STEPS: Workload = {
  flags: ['--app', repoPath('test/bench/steps-app.mjs')],
  services: ['packages', 'assignments', 'deliveries'],
  audit: (data, accepted) => auditTables((table) => join(data, `${table}.db`), accepted),
};

interface Launch {
  data?: string;
  flags?: string[];
  /** A command that runs Node, such as a tracer. */
  under?: string[];
}

export async function install(sandbox: Sandbox, settings: Settings, workload = DRONE_BOOKING) {
  const [port, natsPort] = [await freePort(), await freePort()];
  writeFileSync(join(sandbox.folder, 'fleet.json'), JSON.stringify(fleetOf(settings.drones)));
  function start(name: string, args: string[], env: NodeJS.ProcessEnv, launch: Launch) {
    const { data = 'data', flags = [], under = [] } = launch;
    const [command = '', ...words] = [...under, process.execPath, settings.bin, ...args, ...workload.flags];
    const all = [...words, '--data', data, '--port', `${port}`, ...flags];
    return sandbox.start(name, command, all, { NODE_OPTIONS: settings.nodeOptions, ...env });
  }
  const ready = () => sandbox.until('/readyz', async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).ok);

  /** Resolves once a first request has been scheduled, which shows that every hop is running. */
  async function drive(): Promise<Driver> {
    let booked: Parameters<Target['onBooked']>[0] = () => {};
    await Promise.all([ready(), sandbox.listening(natsPort)]);
    const wire = await openWire(
      natsPort,
      {
        'delivery.scheduled': (event) => booked(fieldIn(event, 'packageId') ?? '', now(), fieldIn(event, 'subject')),
        'delivery.failed': (event) => sandbox.fail(new Error(`a booking failed: ${event}`)),
      },
      sandbox.fail,
    );
    sandbox.beforeClose(wire.close);
    const driver = new Driver(sandbox, {
      port,
      path: '/api/deliveryrequests',
      onBooked: (listener) => {
        booked = listener;
      },
      async audit(accepted) {
        await manage(natsPort, (manager) => audit(manager, accepted));
        workload.audit?.(join(sandbox.folder, 'data'), accepted);
      },
    });
    await driver.book(1, 1);
    return driver;
  }

  const shared = { NATS_URL: `nats://127.0.0.1:${natsPort}` };
  return {
    natsPort,
    ready,
    drive,
    up: (launch: Launch = {}) =>
      start('supervisor', ['up', '--nats-port', `${natsPort}`], { NATS_SERVER_BIN: NATS_SERVER }, launch),
    /** `up` on the broker that `broker` has started. */
    join: (name: string, launch: Launch = {}) => start(name, ['up'], shared, launch),
    broker: (flags?: string[]) => startBroker(sandbox, natsPort, flags),
    run: (name: string, services = [name], launch: Launch = {}) => start(name, ['run', ...services], shared, launch),
  };
}

export async function startUp(sandbox: Sandbox, settings: Settings, workload = DRONE_BOOKING): Promise<Driver> {
  const quadrille = await install(sandbox, settings, workload);
  quadrille.up();
  return quadrille.drive();
}

export async function startTogether(sandbox: Sandbox, settings: Settings, workload = DRONE_BOOKING): Promise<Driver> {
  const quadrille = await install(sandbox, settings, workload);
  await quadrille.broker();
  quadrille.run('services', ['gateway', ...workload.services]);
  return quadrille.drive();
}

export const workloadOf = ({ steps }: Settings) => (steps ? THREE_STEPS : DRONE_BOOKING);
