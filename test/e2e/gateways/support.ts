import { equal } from 'node:assert/strict';
import { freePort, tempDir } from '../../support/scratch.ts';
import { httpClient, type testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

export type System = Awaited<ReturnType<typeof testSystem>>;

export const bearer = (key: string) => ({ authorization: `Bearer ${key}` });

/** A machine with a folder and a port of its own. */
export async function machine(system: System, env = {}) {
  const [data, port] = [tempDir(), await freePort()];
  const own = { QUADRILLE_DATA: data, QUADRILLE_PORT: String(port), QUADRILLE_FAILOVER: 'true', ...env };
  return {
    ...httpClient(`http://127.0.0.1:${port}`),
    data,
    start: (more = {}) => system.start(['run', 'gateway'], { ...own, ...more }),
    run: (names = ['gateway'], more = {}) => system.run(names, { ...own, ...more }),
    cli: (args: string[], more = {}) => system.cli(args, { ...own, ...more }),
  };
}

export type Machine = Awaited<ReturnType<typeof machine>>;

export const TILL = 'test/e2e/gateways/fixtures/till.js';
export const OFF = { QUADRILLE_FAILOVER: 'false' };

export const statusOn = async (gateway: Machine, key?: string) =>
  (await gateway.http('GET', '/sales', undefined, key ? bearer(key) : {})).status;
export const answers = (gateway: Machine, key: string | undefined, status: number) =>
  until(async () => (await statusOn(gateway, key)) === status, `a ${status}`);
export async function isRefusing(gateway: Machine, reason: RegExp) {
  const outcome = async () => {
    const { status, body } = await gateway.http('GET', '/readyz');
    return status === 200 ? 'ready' : reason.test(body.detail) && 'refusing';
  };
  equal(await until(outcome, 'it to look at the keys'), 'refusing');
}
export const addKey = async (on: Machine, more = {}) =>
  (await on.cli(['keys', 'add', '--operator'], more)).stdout.trim();
