// The measurements that the modes are made of. They are the same for every system.
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './load/clock.ts';
import type { Driver } from './load/driver.ts';
import { figure, progress, sum } from './report.ts';
import type { Sandbox } from './sandbox.ts';
import { cpuMicroseconds, machineMicroseconds, pssMiB, rssMiB } from './usage.ts';

export const LIGHT_RATE = 50;
const FILL_STEP = 50_000;
const DISTURBED_CORES = 0.2;

/** Gives the last phase's background work up to three seconds to end. */
export async function settle(sandbox: Sandbox) {
  const pids = sandbox.processes().map(({ pid }) => pid);
  for (let i = 0; i < 20; i++) {
    const before = sum(pids.map(cpuMicroseconds));
    await sleep(150);
    if (sum(pids.map(cpuMicroseconds)) - before <= 30_000) return;
  }
}

/** Lets the compilers warm. Returns the last rate reached, by which the timed phases are sized. */
export async function warmUp(driver: Driver, seconds: number): Promise<number> {
  const end = now() + seconds * 1000;
  let { perSecond } = await driver.book(500);
  while (now() < end) ({ perSecond } = await driver.book(Math.max(500, perSecond)));
  return perSecond;
}

/** Books until the system holds this many deliveries. */
export async function fill(driver: Driver, deliveries: number) {
  while (driver.sent < deliveries) {
    const { perSecond } = await driver.book(Math.min(FILL_STEP, deliveries - driver.sent));
    progress(`${figure(driver.sent)} stored, at ${figure(perSecond)} a second`);
  }
}

export async function latencyAt(driver: Driver, perSecond: number, seconds: number) {
  await settle(driver.sandbox);
  const load = await driver.prepare(perSecond * seconds, Math.min(512, Math.ceil(perSecond / 8)));
  await load.openLoop(perSecond);
  return (await load.booked()).latency();
}

/** Runs `work`, which makes this many bookings, and says what each process spent on it. */
export async function costOf(sandbox: Sandbox, bookings: number, work: () => Promise<unknown>) {
  const processes = [...sandbox.processes(), { name: 'load driver', pid: process.pid }];
  const before = processes.map((each) => ({ ...each, cpu: cpuMicroseconds(each.pid), peakRss: rssMiB(each.pid) }));
  const [startedAt, machine] = [now(), machineMicroseconds()];
  const sampler = setInterval(() => {
    for (const each of before) each.peakRss = Math.max(each.peakRss, rssMiB(each.pid));
  }, 250);
  await work().finally(() => clearInterval(sampler));

  const spent = before.map((each) => ({ ...each, cpu: (cpuMicroseconds(each.pid) - each.cpu) / bookings }));
  const cores = (microseconds: number) => microseconds / 1000 / (now() - startedAt);
  const ours = sum(spent.map(({ cpu }) => cpu)) * bookings;
  const [busyCores, otherCores] = [cores(ours), Math.max(0, cores(machineMicroseconds() - machine - ours))];
  if (otherCores > DISTURBED_CORES) progress(`Disturbed: other work took ${otherCores.toFixed(2)} cores.`);
  const died = spent.find(({ pid }) => rssMiB(pid) === 0);
  if (died) throw new Error(`${died.name} died under load`);
  return {
    processes: spent.slice(0, -1).map((each) => ({ ...each, pss: pssMiB(each.pid) })),
    driverCpu: spent.at(-1)?.cpu ?? 0,
    busyCores,
    otherCores,
  };
}

export async function fullLoad(driver: Driver, count: number, connections = 256, onStart = () => {}) {
  const load = await driver.prepare(count, connections);
  await settle(driver.sandbox);
  onStart();
  const cost = await costOf(driver.sandbox, load.ledger.count, () => load.closedLoop().then(() => load.booked()));
  return { perSecond: load.ledger.perSecond, ...cost };
}

export type FullLoad = Awaited<ReturnType<typeof fullLoad>>;

export const totalOf = ({ processes }: Pick<FullLoad, 'processes'>, field: 'cpu' | 'peakRss' | 'pss') =>
  sum(processes.map((each) => each[field]));
