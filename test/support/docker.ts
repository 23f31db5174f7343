import { existsSync } from 'node:fs';
import { get, type RequestOptions } from 'node:http';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** Whether a Docker engine answers a ping. Far cheaper than loading testcontainers to find that none does. */
export async function dockerAnswers(host = process.env.DOCKER_HOST): Promise<boolean> {
  const answers = await Promise.all((host ? [endpoint(host)] : usualSockets()).map(ping));
  return answers.includes(true);
}

function endpoint(host: string): RequestOptions {
  if (host.startsWith('unix://')) return { socketPath: host.slice('unix://'.length) };
  const { hostname, port } = new URL(host);
  return { hostname, port };
}

function usualSockets(): RequestOptions[] {
  const folders = ['/var/run', process.env.XDG_RUNTIME_DIR ?? '/run', join(homedir(), '.docker/run')];
  return folders
    .map((folder) => ({ socketPath: join(folder, 'docker.sock') }))
    .filter(({ socketPath }) => existsSync(socketPath));
}

function ping(engine: RequestOptions): Promise<boolean> {
  return new Promise((resolve) => {
    get({ ...engine, path: '/_ping', agent: false, signal: AbortSignal.timeout(2000) }, (response) => {
      resolve(response.resume().statusCode === 200);
    }).on('error', () => resolve(false));
  });
}
