// What `--failover` costs, and how long a new copy takes to catch up. The broker is one node, and all is on this machine.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JetStreamManager } from '@nats-io/jetstream';
import Database from 'better-sqlite3';
import type { CopyRecord } from '../../internal/runtime/replication/copies.ts';
import { COPIES, copySubject } from '../../streams/topology.ts';
import { freePort } from '../support/scratch.ts';
import { now } from './load/clock.ts';
import { fill, fullLoad, LIGHT_RATE, latencyAt, settle, totalOf, warmUp } from './phases.ts';
import { install, manage, SERVICES } from './quadrille.ts';
import { figure, printTable, sum } from './report.ts';
import { type Figures, interleave, printRounds } from './rounds.ts';
import { Sandbox } from './sandbox.ts';
import type { Settings } from './settings.ts';

const STORES = ['ingestion', ...SERVICES];
const PATIENCE_MS = 900_000;
const POLL_MS = 100;

const SET_UPS = { plain: 'No failover', active: 'Failover, no standbys', standbys: 'Failover, a standby of each' };

async function copiesOn({ streams }: JetStreamManager): Promise<CopyRecord[]> {
  const { subjects = {} } = (await streams.info(COPIES, { subjects_filter: copySubject.record('*', '*') })).state;
  const stored = await Promise.all(Object.keys(subjects).map((it) => streams.getMessage(COPIES, { last_by_subj: it })));
  return stored.flatMap((message) => message?.json<CopyRecord>() ?? []);
}

/** A broker, on which each `quadrille up` stands for one machine. */
async function installShared(sandbox: Sandbox, settings: Settings) {
  const quadrille = await install(sandbox, settings);
  await quadrille.broker();

  /** Resolves once every service has a copy in this role that has applied the whole changelog. */
  const untilAll = (role: CopyRecord['role']) =>
    manage(quadrille.natsPort, (manager) => {
      const holds = async () => {
        const copies = await sleep(POLL_MS).then(() => copiesOn(manager));
        const ready = copies.filter((copy) => copy.role === role && copy.lag.entries === 0);
        return STORES.every((store) => ready.some(({ service }) => service === store));
      };
      return sandbox.until(`a copy of each service to be ${role}`, holds, PATIENCE_MS);
    });

  return {
    ...quadrille,
    untilAll,
    async startActives() {
      quadrille.join('first', { flags: ['--failover'] });
      await untilAll('active');
    },
    async startStandbys() {
      quadrille.join('second', { data: 'standby', flags: ['--failover', '--port', `${await freePort()}`] });
      await untilAll('standby');
    },
  };
}

async function measure(setUp: keyof typeof SET_UPS, sandbox: Sandbox, settings: Settings): Promise<Figures> {
  const { seconds } = settings;
  const quadrille = await installShared(sandbox, settings);
  if (setUp === 'plain') quadrille.join('first');
  else await quadrille.startActives();
  if (setUp === 'standbys') await quadrille.startStandbys();
  const driver = await quadrille.drive();
  const load = await fullLoad(driver, (await warmUp(driver, seconds.warmUp)) * 2 * seconds.load);
  const latency = await latencyAt(driver, LIGHT_RATE, seconds.latency);
  await driver.audit();
  return {
    'Bookings/s': load.perSecond,
    [`p50 ms at ${LIGHT_RATE}/s`]: latency.p50,
    [`p99 ms at ${LIGHT_RATE}/s`]: latency.p99,
    'CPU µs a booking': totalOf(load, 'cpu'),
    'Peak RSS MiB': totalOf(load, 'peakRss'),
  };
}

async function rate(settings: Settings) {
  const names = Object.keys(SET_UPS) as (keyof typeof SET_UPS)[];
  const runs = await interleave(names, settings.rounds, (name, sandbox) => measure(name, sandbox, settings));
  printRounds(runs, (name) => SET_UPS[name], [
    ['active', 'plain'],
    ['standbys', 'plain'],
  ]);
}

async function secondsFor(work: () => Promise<void>): Promise<number> {
  const start = now();
  await work();
  return (now() - start) / 1000;
}

function deliveriesIn(data: string) {
  const db = new Database(join(data, 'delivery.db'), { readonly: true });
  const count = db.prepare('SELECT count(*) FROM deliveries').pluck().get();
  db.close();
  return count;
}

const catchUp = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const quadrille = await installShared(sandbox, settings);
    // Real bookings fill the stores, but without failover, which is quicker and leaves the same rows.
    quadrille.join('first');
    const driver = await quadrille.drive();
    await fill(driver, settings.stored);
    await driver.audit();
    await settle(sandbox);
    await sandbox.stop('first');

    const turningOn = await secondsFor(quadrille.startActives);
    await settle(sandbox);
    const catchingUp = await secondsFor(quadrille.startStandbys);
    await sandbox.stopAll();

    const standby = join(sandbox.folder, 'standby');
    const copied = deliveriesIn(standby);
    if (copied !== driver.sent) throw new Error(`the standby has ${copied} of ${driver.sent} deliveries`);
    const stores = readdirSync(standby).filter((name) => name.endsWith('.db'));
    printTable(
      `With ${figure(driver.sent)} deliveries; the times include the start of the processes`,
      ['Stores, MB', 'First start with --failover, s', 'New copies of all services caught up, s'],
      [[sum(stores.map((name) => statSync(join(standby, name)).size)) / 1e6, turningOn, catchingUp]],
    );
  });

export const FAILOVER = { rate, 'catch-up': catchUp };
