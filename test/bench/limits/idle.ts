import { setTimeout as sleep } from 'node:timers/promises';
import { startUp } from '../quadrille.ts';
import { printTable } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';
import { pssMiB, rssMiB } from '../usage.ts';

export const idle = (settings: Settings) =>
  Sandbox.use(async (sandbox) => {
    // V8 returns the garbage of start-up after about eight quiet seconds.
    const seconds = settings.quick ? 2 : 15;
    const driver = await startUp(sandbox, settings);
    await sleep(seconds * 1000);
    const rows = sandbox.processes().map(({ name, pid }) => [name, rssMiB(pid), pssMiB(pid)]);
    await driver.audit();
    printTable(`Idle for ${seconds} s after one booking`, ['Process', 'RSS MiB', 'PSS MiB'], rows);
  });
