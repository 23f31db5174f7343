// Restate asks the internet for its latest release whenever it starts, and has no setting against that.
// So the whole comparison runs in a network namespace that has only loopback.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';

export const hasNetwork = () => Object.keys(networkInterfaces()).some((device) => device !== 'lo');

export async function rerunWithoutNetwork() {
  const unprivileged = process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const withLoopback = ['sh', '-c', 'ip link set lo up && exec "$0" "$@"'];
  const self = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const child = spawn('unshare', ['--net', ...unprivileged, ...withLoopback, ...self], { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM'] as const) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit');
  process.exitCode = code ?? 1;
}
