// Checks the files in ops/ with Compose and a real Kubernetes control plane. No container runs.
// Usage: node --import tsx test/e2e/deploy/manifests/main.ts [--from FOLDER]
// With --from, it first applies the Kubernetes files of version 0.3 in that folder, and upgrades from them.
import { deepEqual, equal, ok, rejects } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { repoPath } from '../../../support/node.ts';
import { until } from '../../../support/wait.ts';
import { type ControlPlane, PROGRAMS, startControlPlane } from './control-plane.ts';
import { addMachines, isReady, tendPods } from './machines.ts';

const { from } = parseArgs({ options: { from: { type: 'string' } } }).values;
const MANIFESTS = repoPath('ops/kubernetes');
const SERVICES = ['delivery', 'drone', 'gateway', 'logbook', 'notifier', 'package'];
const TIMEOUT_MS = 180_000;

const passed = (what: string) => console.log(`ok    ${what}`);
const podsOf = (pods: any[], app: string) => pods.filter((pod) => pod.metadata.labels.app === app);
const claimsOf = (pod): string[] => pod.spec.volumes.flatMap((it) => it.persistentVolumeClaim?.claimName ?? []);
const allReady = (pods: any[], count: number) => pods.length === count && pods.every(isReady) && pods;

function has(programs: string[]): boolean {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const missing = programs.filter((program) => !folders.some((folder) => existsSync(join(folder, program))));
  if (missing.length > 0) console.log(`skip  not on the PATH: ${missing.join(', ')}`);
  return missing.length === 0;
}

function checkCompose() {
  const args = ['--file', repoPath('ops/compose.yaml'), '--profile=*', 'config', '--format=json'];
  const { services } = JSON.parse(execFileSync('docker-compose', args, { encoding: 'utf8' }));
  const stores = Object.values<any>(services).flatMap(({ volumes = [] }) =>
    volumes.flatMap(({ source, target }) => (target === '/data' && source) || []),
  );
  equal(new Set(stores).size, 13);
  passed('Compose accepts its file, with a volume for each of 10 copies and 3 broker nodes');
}

async function upgrade(plane: ControlPlane, oldManifests: string) {
  const { kubectl, list } = plane;
  await kubectl('apply', '-k', oldManifests);
  await until(async () => allReady(await tendPods(plane), 9), 'the old pods', TIMEOUT_MS);
  const volumes = async () => (await list('pvc')).map(({ metadata, spec }) => [metadata.uid, spec.volumeName].join());
  const before = await volumes();

  let ended = false;
  const script = plane.run(join(MANIFESTS, 'upgrade-from-0.3'), []).finally(() => (ended = true));
  const isCopy = (pod) => pod.metadata.labels['quadrille/copy'];
  const copiesWait = async () => (await tendPods(plane, (pod) => !isCopy(pod))).filter(isCopy).length === 12;
  await Promise.race([script, until(copiesWait, 'the new copies', TIMEOUT_MS)]);
  await sleep(3000);
  const old = (await list('pods')).filter((pod) => pod.metadata.labels['quadrille/store'] && isReady(pod));
  deepEqual(old.flatMap(claimsOf).sort(), SERVICES);
  for (const { spec } of old) deepEqual(spec.containers[0].env, [{ name: 'QUADRILLE_FAILOVER', value: 'true' }]);
  passed('the upgrade turns failover on in the old pods, and keeps them while the new copies are not ready');

  await until(async () => (await tendPods(plane)) && ended, 'the upgrade', TIMEOUT_MS);
  await script;
  equal(await kubectl('get', 'deployments', '-o=name'), 'deployment.apps/stores\n');
  const after = await volumes();
  ok(before.every((volume) => after.includes(volume)));
  await until(async () => allReady(await tendPods(plane), 15), 'the old pods to end', TIMEOUT_MS);
  await plane.run(join(MANIFESTS, 'upgrade-from-0.3'), []);
  passed('it then removes them, keeps every old volume, and can be run again');
}

async function checkPlacement(plane: ControlPlane) {
  await plane.kubectl('apply', '-k', MANIFESTS, '--validate=strict', '--warnings-as-errors');
  const pods = await until(async () => allReady(await tendPods(plane), 15), 'the pods', TIMEOUT_MS);
  passed('the API server accepts the manifests, and admits every pod as "restricted"');
  for (const app of [...SERVICES, 'nats']) {
    equal(new Set(podsOf(pods, app).map(({ spec }) => spec.nodeName)).size, app === 'nats' ? 3 : 2, app);
  }
  equal(new Set(pods.flatMap(claimsOf)).size, 15);
  passed("each service's copies and the broker's nodes are on different machines, each with its own volume");
}

async function checkBudgets(plane: ControlPlane) {
  const evict = (name: string) =>
    plane.run('kubectl', ['create', `--raw=/api/v1/namespaces/quadrille/pods/${name}/eviction`, '-f-'], {
      apiVersion: 'policy/v1',
      kind: 'Eviction',
      metadata: { name },
    });
  for (const app of [...SERVICES, 'nats']) {
    await until(() => evict(`${app}-0`), `the eviction of ${app}-0`);
    await rejects(evict(`${app}-1`), /disruption budget/);
  }
  await until(async () => allReady(await tendPods(plane), 15), 'the evicted pods', TIMEOUT_MS);
  passed('one copy or broker node can be evicted, and a second cannot');
}

async function checkRollingUpdate(plane: ControlPlane) {
  await plane.kubectl('set', 'image', 'statefulset', '-l', 'quadrille/copy', 'quadrille=quadrille:next');
  const isNew = (pod) => pod.spec.containers[0].image === 'quadrille:next';
  await until(async () => (await tendPods(plane, () => false)).filter(isNew).length === 6, 'new pods', TIMEOUT_MS);
  await sleep(3000);
  const pods = await plane.list('pods');
  for (const app of SERVICES) deepEqual(podsOf(pods, app).filter(isReady).map(isNew), [false], app);
  await until(async () => allReady((await tendPods(plane)).filter(isNew), 12), 'the update', TIMEOUT_MS);
  passed('a rolling update leaves one copy running until the other is ready again');
}

async function checkBackupJob(plane: ControlPlane) {
  await plane.kubectl('create', 'job', 'now', '--from=cronjob/backup');
  const placed = async () =>
    (await plane.list('pods')).find((it) => it.metadata.labels['job-name'] && it.spec.nodeName);
  deepEqual(claimsOf(await until(placed, "the backup's pod")), ['backups']);
  passed("the backup job's pod is admitted and placed, and mounts no store");
}

// Exiting, unlike dying of the signal, ends the control plane.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

if (has(['docker-compose'])) checkCompose();
if (has(PROGRAMS)) {
  const plane = await startControlPlane();
  try {
    await addMachines(plane, 3, 22);
    if (from) await upgrade(plane, from);
    for (const check of [checkPlacement, checkBudgets, checkRollingUpdate, checkBackupJob]) await check(plane);
  } finally {
    await plane.stop();
  }
}
