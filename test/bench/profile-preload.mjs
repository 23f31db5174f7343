// Loaded into each of Quadrille's processes. One SIGUSR2 starts the profiler and the next writes <pid>.cpuprofile.
// Unlike --cpu-prof, this leaves start-up and warm-up out of the profile.
import { once } from 'node:events';
import { renameSync, writeFileSync } from 'node:fs';
import { Session } from 'node:inspector/promises';

const folder = process.cwd();

process.once('SIGUSR2', async () => {
  const stop = once(process, 'SIGUSR2');
  const session = new Session();
  session.connect();
  await session.post('Profiler.enable');
  await session.post('Profiler.start');
  await stop;
  const { profile } = await session.post('Profiler.stop');
  writeFileSync(`${folder}/${process.pid}.partial`, JSON.stringify(profile));
  renameSync(`${folder}/${process.pid}.partial`, `${folder}/${process.pid}.cpuprofile`);
});
