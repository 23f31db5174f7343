// The gateway accepts a backlog while the services are stopped; then they start and work through it.
import { now } from '../load/clock.ts';
import { settle } from '../phases.ts';
import { install, SERVICES } from '../quadrille.ts';
import { figure, printTable, progress } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { rssMiB } from '../usage.ts';

const PARTS = ['First fifth', 'Second', 'Third', 'Fourth', 'Last'];

export const backlog = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    const quadrille = await install(sandbox, settings);
    await quadrille.broker();
    // The services run once first, so that their consumers exist and the backlog is theirs.
    for (const name of ['gateway', ...SERVICES]) quadrille.run(name);
    const driver = await quadrille.drive();
    await settle(sandbox);
    await Promise.all(SERVICES.map((name) => sandbox.stop(name)));

    const load = await driver.prepare(settings.backlog, 256);
    await load.closedLoop();
    progress(`${figure(settings.backlog)} requests are waiting`);

    const start = now();
    for (const name of SERVICES) quadrille.run(name);
    const processes = sandbox.processes().map((each) => ({ ...each, rss: [] as number[] }));
    const sampler = setInterval(() => {
      for (const { pid, rss } of processes) rss.push(rssMiB(pid));
    }, 100);
    const { lastBookedAt } = await load.booked().finally(() => clearInterval(sampler));
    await driver.audit();

    const peakIn = (rss: number[], part: number) =>
      Math.max(0, ...rss.filter((_, i) => Math.floor((PARTS.length * i) / rss.length) === part));
    printTable(
      `Peak RSS in MiB over the ${figure((lastBookedAt - start) / 1000)} s it took to drain ${figure(settings.backlog)}`,
      ['Process', ...PARTS],
      processes.map(({ name, rss }) => [name, ...PARTS.map((_, part) => peakIn(rss, part))]),
    );
  });
