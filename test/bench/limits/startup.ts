import { execFileSync } from 'node:child_process';
import { now } from '../load/clock.ts';
import { install } from '../quadrille.ts';
import { printTable, spread } from '../report.ts';
import { Sandbox } from '../sandbox.ts';
import type { Settings } from '../settings.ts';

const timeNode = (args: string[]) =>
  Array.from({ length: 11 }, () => {
    const start = now();
    execFileSync(process.execPath, args, { env: {} });
    return now() - start;
  });

export async function startup(settings: Settings) {
  const [ready, booked]: [number[], number[]] = [[], []];
  while (ready.length < settings.rounds) {
    await Sandbox.use(async (sandbox) => {
      const quadrille = await install(sandbox, settings);
      const start = now();
      quadrille.up();
      await quadrille.ready();
      ready.push(now() - start);
      await quadrille.drive();
      booked.push(now() - start);
    });
  }
  printTable(
    `Start-up, on new data with ${settings.drones} drones`,
    ['Until', 'ms'],
    [
      ['`quadrille up` answers /readyz', spread(ready)],
      ['`quadrille up` has scheduled a booking', spread(booked)],
      ['`quadrille --help` ends', spread(timeNode([settings.bin, '--help']))],
      ['Node with nothing to do ends', spread(timeNode(['--eval', '0']))],
    ],
  );
}
