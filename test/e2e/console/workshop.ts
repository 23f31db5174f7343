import { repoPath } from '../../support/node.ts';
import { testSystem } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const fixture = (name: string) => repoPath(`test/e2e/console/fixtures/${name}`);

/** Runs a small application whose jobs fail as a test asks. */
export async function startWorkshop() {
  const system = await testSystem({ fleet: null, env: { QUADRILLE_APP: fixture('workshop.mjs') } });
  const up = system.start(['up', '--with', fixture('new-credit.mjs')]);
  await until(
    () => up.printed.stdout.includes('Quadrille is ready') || up.child.exitCode !== null,
    'the workshop',
    60_000,
  );
  if (up.child.exitCode !== null) throw new Error(up.printed.stderr);
  const nats = await system.nats();
  const call = (name: string, input) => nats.request(`rpc.${name}`, JSON.stringify(input), { timeout: 20_000 });
  const total = async () => (await system.get('/api/deadletters/count')).services[0]?.count ?? 0;
  const reaches = (wanted: number) => until(async () => (await total()) === wanted, `${wanted} dead letters`);
  return {
    ...system,
    call,
    total,
    reaches,
    /** Makes `count` more dead letters, and gives the newest. */
    async fail(count: number, job: (i: number) => object) {
      const before = await total();
      await call(
        'desk.submit',
        Array.from({ length: count }, (_, i) => ({ jobId: crypto.randomUUID(), ...job(i) })),
      );
      await reaches(before + count);
      return (await system.get('/api/deadletters?limit=1')).items[0];
    },
    dropAll: () => system.http('POST', '/api/deadletters/groups/drop', { service: 'worker' }),
    async close() {
      await up.stop();
      await system.close();
    },
  };
}
