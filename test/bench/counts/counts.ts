// What one booking costs each process, in counts, which depend far less on the machine than times do.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../support/scratch.ts';
import { settle } from '../phases.ts';
import { install, workloadOf } from '../quadrille.ts';
import { printTable, sum } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

const PAGE_BYTES = 4096;
const ALONE = 200;
const ALONE_GAP_MS = 10;
const RAREST_SHOWN = 0.05;
const COLUMNS = ['SQL statements', 'Pages written', 'Syncs', 'Messages out', 'Messages in', 'Bytes out', 'Bytes in'];

/** The filter stops the process at its syncs alone, so that its batches keep their size. */
const tracingSyncs = (name: string) =>
  `strace -D -f -qq --seccomp-bpf -e trace=fsync,fdatasync -e signal=none -o ${name}.syncs`.split(' ');

interface Totals {
  name: string;
  statements: Record<string, number>;
  /** In the order of `COLUMNS`. */
  figures: number[];
}

/** The broker's view of a client, in which "in" is what the client has sent. */
type Client = { name?: string } & Record<'in_msgs' | 'out_msgs' | 'in_bytes' | 'out_bytes', number>;

async function totalsOf(sandbox: Sandbox, monitorPort: number): Promise<Totals[]> {
  await settle(sandbox);
  const { connections } = (await (await fetch(`http://127.0.0.1:${monitorPort}/connz`)).json()) as {
    connections: Client[];
  };
  const services = sandbox.processes().filter(({ name }) => existsSync(join(sandbox.folder, `${name}.syncs`)));
  const names = services.map(({ name }) => name);
  // The gateway's connection has the name of the service that runs in it.
  const processOf = (client: string) => (names.includes(client) ? client : 'gateway');
  return Promise.all(
    services.map(async ({ name, pid }) => {
      const file = join(sandbox.folder, `${pid}.counts`);
      rmSync(file, { force: true });
      process.kill(pid, 'SIGUSR2');
      await sandbox.until(`the counts of ${name}`, () => existsSync(file));
      const { statements, fileBytes } = JSON.parse(readFileSync(file, 'utf8'));
      const syncs = readFileSync(join(sandbox.folder, `${name}.syncs`), 'utf8').match(/sync\(/g)?.length ?? 0;
      const own = connections.filter((client) => client.name && processOf(client.name) === name);
      const traffic = (['in_msgs', 'out_msgs', 'in_bytes', 'out_bytes'] as const).map((field) =>
        sum(own.map((client) => client[field])),
      );
      return { name, statements, figures: [sum(Object.values(statements)), fileBytes / PAGE_BYTES, syncs, ...traffic] };
    }),
  );
}

function perBooking(before: Totals[], after: Totals[], bookings: number): Totals[] {
  return after.map(({ name, statements, figures }, i) => ({
    name,
    figures: figures.map((total, column) => (total - (before[i]?.figures[column] ?? 0)) / bookings),
    statements: Object.fromEntries(
      Object.entries(statements).map(([sql, total]) => [sql, (total - (before[i]?.statements[sql] ?? 0)) / bookings]),
    ),
  }));
}

function printCounts(title: string, processes: Totals[]) {
  const all = COLUMNS.map((_, column) => sum(processes.map(({ figures }) => figures[column] ?? 0)));
  const rows = processes.map(({ name, figures }) => [name, ...figures]);
  printTable(title, ['Process', ...COLUMNS], [...rows, ['all', ...all]]);
}

function printStatements(processes: Totals[]) {
  const rows = processes.flatMap(({ name, statements }) =>
    Object.entries(statements)
      .filter(([, times]) => times >= RAREST_SHOWN)
      .map(([sql, times]) => [name, times, sql.replace(/\s+/g, ' ').trim().slice(0, 90)]),
  );
  printTable('The statements for one booking at full load', ['Process', 'Times', 'Statement'], rows);
}

export const counts = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const workload = workloadOf(settings);
    const nodeOptions = `${settings.nodeOptions} --import=${new URL('preload.mjs', import.meta.url)}`;
    const quadrille = await install(sandbox, { ...settings, nodeOptions }, workload);
    const monitorPort = await freePort();
    await quadrille.broker(['--http_port', `${monitorPort}`]);
    for (const name of ['gateway', ...workload.services]) quadrille.run(name, [name], { under: tracingSyncs(name) });
    const driver = await quadrille.drive();
    const many = settings.quick ? 8000 : 30_000;
    await driver.book(many / 2);

    const start = await totalsOf(sandbox, monitorPort);
    await driver.book(many);
    const loaded = await totalsOf(sandbox, monitorPort);
    for (let i = 0; i < ALONE; i++) await driver.book(1, 1).then(() => sleep(ALONE_GAP_MS));
    const end = await totalsOf(sandbox, monitorPort);
    await driver.audit();

    printCounts('For one booking at full load', perBooking(start, loaded, many));
    printCounts('For one booking by itself', perBooking(loaded, end, ALONE));
    printStatements(perBooking(start, loaded, many));
  });
