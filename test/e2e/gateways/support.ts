import { freePort, tempDir } from '../../support/scratch.ts';
import { httpClient, type testSystem } from '../../support/system.ts';

export type System = Awaited<ReturnType<typeof testSystem>>;

export const bearer = (key: string) => ({ authorization: `Bearer ${key}` });

/** A machine with a folder and a port of its own. */
export async function machine(system: System, env = {}) {
  const [data, port] = [tempDir(), await freePort()];
  const own = { QUADRILLE_DATA: data, QUADRILLE_PORT: String(port), QUADRILLE_FAILOVER: 'true', ...env };
  return {
    ...httpClient(`http://127.0.0.1:${port}`),
    data,
    run: (names = ['gateway'], more = {}) => system.run(names, { ...own, ...more }),
    cli: (args: string[], more = {}) => system.cli(args, { ...own, ...more }),
  };
}

export type Machine = Awaited<ReturnType<typeof machine>>;
