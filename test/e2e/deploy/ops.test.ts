// No container engine is needed: the containers' commands run as plain processes, with folders for their volumes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'uvu';
import * as assert from 'uvu/assert';
import { parse, parseAllDocuments } from 'yaml';
import { droneDelivery } from '../../../internal/drones/application.ts';
import { findBroker } from '../../../internal/platform/broker/locate.ts';
import { readSettings, SETTINGS, variableOf } from '../../../internal/platform/config/settings.ts';
import { localBroker } from '../../support/broker.ts';
import { repoPath } from '../../support/node.ts';
import { freePort, tempDir } from '../../support/scratch.ts';
import { httpClient, SERVICES } from '../../support/system.ts';
import { until } from '../../support/wait.ts';

const read = (path: string) => readFileSync(repoPath(`ops/${path}`), 'utf8');
const YAML = { merge: true, maxAliasCount: -1 };
const dockerfile = read('Dockerfile');
const compose = parse(read('compose.yaml'), YAML);
const kustomization = parse(read('kubernetes/kustomization.yaml'));
const objects = kustomization.resources
  .flatMap((file) => parseAllDocuments(read(`kubernetes/${file}`), YAML).map((document) => document.toJS(YAML)))
  .flatMap((object) => object.items ?? object);
const ofKind = (kind: string) => objects.filter((object) => object.kind === kind);
const assignments = (lines: string[]) => Object.fromEntries(lines.map((line) => line.split('=')));
const imageEnv = assignments(/^ENV (.*)/m.exec(dockerfile)![1].split(' '));
const configMap = assignments(kustomization.configMapGenerator[0].literals);
const services = ofKind('Deployment').filter(({ spec }) => spec.replicas !== 0);
const backupPod = ofKind('CronJob')[0].spec.jobTemplate.spec.template.spec;
const claimsOf = (pod): string[] => pod.volumes.map((volume) => volume.persistentVolumeClaim.claimName);

test('every setting is one that Quadrille has, with a value that it takes', () => {
  const known = [
    'NODE_ENV',
    'MALLOC_ARENA_MAX',
    'NATS_URL',
    ...Object.keys({ ...SETTINGS, ...droneDelivery.settings }).map(variableOf),
  ];
  const environments = Object.values<any>(compose.services).map(({ environment = {} }) => environment);
  for (const env of [imageEnv, configMap, ...environments]) {
    for (const name of Object.keys(env)) assert.ok(known.includes(name), name);
    readSettings(env, droneDelivery.settings);
  }
});

test('the image is built from files that exist, and does not run as root', () => {
  const copied = [...dockerfile.matchAll(/^COPY (?!--from)(.*) \S+$/gm)].flatMap(([, paths]) => paths.split(' '));
  const allowed = read('Dockerfile.dockerignore').match(/(?<=^!).*/gm)!;
  assert.equal(copied.sort(), allowed.sort());
  for (const path of copied) assert.ok(existsSync(repoPath(path)), path);
  assert.match(dockerfile, /^USER [1-9]\d*:\d+$/m);
});

test('each service has a volume of its own, which the backup also mounts', () => {
  for (const name of SERVICES) {
    assert.equal(compose.services[name].command, ['run', name]);
    assert.equal(compose.services[name].volumes, [`${name}:/data`]);
    assert.ok(compose.services.stores.volumes.includes(`${name}:/stores/${name}`), name);
    assert.match(dockerfile, `/stores/${name}`);
  }
  const claims = services.flatMap(({ spec }) => claimsOf(spec.template.spec));
  assert.equal(claimsOf(backupPod), [...claims, 'backups']);
  assert.equal(
    claimsOf(backupPod),
    ofKind('PersistentVolumeClaim').map(({ metadata }) => metadata.name),
  );
  for (const { spec } of services) assert.equal(spec.template.spec.affinity, backupPod.affinity);
});

const natsSet = ofKind('StatefulSet')[0].spec;
const [natsContainer] = natsSet.template.spec.containers;

test('every container has the same exact version of nats-server', () => {
  const images = [/--from=(nats:\S+)/.exec(dockerfile)![1], compose.services.nats.image, natsContainer.image];
  assert.equal([...new Set(images)], ['nats:2.15.1-alpine']);
});

/** Starts a broker with a container's flags and its mounted settings, and gives the storage limit that it reports. */
async function storageLimitOf(args: string[], mountPath: string, file: string): Promise<number> {
  assert.ok(args.includes(`--config=${mountPath}`));
  const port = await freePort();
  const flags = args
    .filter((flag) => /^--(config|jetstream|store_dir)/.test(flag))
    .map((flag) => flag.replace('=/data', `=${tempDir()}`).replace(mountPath, repoPath(`ops/${file}`)));
  const broker = spawn(await findBroker(), [...flags, '--addr=127.0.0.1', '--port=-1', `--http_port=${port}`]);
  const ended = once(broker, 'close');
  const limit = async () => (await (await fetch(`http://127.0.0.1:${port}/jsz`)).json()).config.max_storage;
  return until(limit, 'the broker').finally(() => broker.kill() && ended);
}

test("the brokers' storage limits do not depend on how full their disks are", async () => {
  const [source, target] = compose.services.nats.volumes.at(-1).split(':');
  assert.is(await storageLimitOf(compose.services.nats.command, target, source), 2 ** 40);

  const { name, mountPath } = natsContainer.volumeMounts.at(-1);
  const { configMap } = natsSet.template.spec.volumes.find((volume) => volume.name === name);
  const [file] = kustomization.configMapGenerator.find((map) => map.name === configMap.name).files;
  const volume = Number.parseInt(natsSet.volumeClaimTemplates[0].spec.resources.requests.storage, 10) * 2 ** 30;
  assert.is(await storageLimitOf(natsContainer.args, `${mountPath}/${file}`, `kubernetes/${file}`), 0.9 * volume);
});

test('a backup that hangs is ended long before the next is due', () => {
  assert.ok(ofKind('CronJob')[0].spec.jobTemplate.spec.activeDeadlineSeconds <= 3600);
});

/** Runs pods' containers on this machine. Each pod gets free ports in place of those that it names. */
function node(natsUrl: string) {
  const [bin, disks] = [tempDir(), tempDir()];
  cpSync(repoPath('ops/bin'), bin, { recursive: true });
  symlinkSync(repoPath('dist/cmd/quadrille.js'), join(bin, 'quadrille'));
  const running = [];

  function startContainer(pod, container, ports: Record<string, number>) {
    const root = tempDir();
    for (const { name, mountPath } of container.volumeMounts) {
      const disk = join(disks, pod.volumes.find((volume) => volume.name === name).persistentVolumeClaim.claimName);
      for (const folder of [disk, dirname(root + mountPath)]) mkdirSync(folder, { recursive: true });
      symlinkSync(disk, root + mountPath);
    }
    const moved = (text: string) =>
      text.replace(/\/(data|stores|backups)\b/g, `${root}$&`).replace(/\b(8080|9090|9000)\b/g, (p) => `${ports[p]}`);
    const own = Object.fromEntries((container.env ?? []).map(({ name, value }) => [name, value]));
    const given = Object.entries<string>({ QUADRILLE_PORT: '8080', ...imageEnv, ...configMap, ...own });
    const [command, ...args] = [...(container.command ?? ['quadrille']), ...(container.args ?? [])].map(moved);
    const env = {
      ...Object.fromEntries(given.map(([name, value]) => [name, moved(value)])),
      ...{
        PATH: `${bin}:${process.env.PATH}`,
        NATS_URL: natsUrl,
        QUADRILLE_REPLICAS: '1',
        QUADRILLE_HOST: '127.0.0.1',
      },
    };
    const child = spawn(command, args, { env });
    const started = { child, output: '', done: once(child, 'close') };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (started.output += chunk));
    running.push(started);
    return started;
  }

  async function complete(pod, container) {
    const started = startContainer(pod, container, { 8080: 0, 9090: 0 });
    assert.is((await started.done)[0], 0, started.output);
    return started.output;
  }

  /** Resolves once every probe of the pod passes. */
  async function startPod(pod) {
    const ports = { 8080: await freePort(), 9090: await freePort(), 9000: await freePort() };
    for (const container of pod.initContainers ?? []) await complete(pod, container);
    const containers = pod.containers.map((container) => startContainer(pod, container, ports));
    const [{ startupProbe, livenessProbe, readinessProbe, ports: named }] = pod.containers;
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
      const port = ports[named.find(({ name }) => name === httpGet.port).containerPort];
      await until(async () => (await fetch(`http://127.0.0.1:${port}${httpGet.path}`)).ok, httpGet.path, 60_000);
    }
    return { containers, ...httpClient(`http://127.0.0.1:${ports[8080]}`) };
  }

  function stopAll() {
    for (const { child } of running) child.kill();
    return Promise.all(running.splice(0).map(({ done }) => done));
  }

  return { disks, startPod, complete, stopAll };
}

test("the manifests' pods book a delivery, back it up from their volumes and restore it", async () => {
  const broker = await localBroker();
  const { disks, startPod, complete, stopAll } = node(broker.url);
  const podOf = (name: string) =>
    ofKind('Deployment').find(({ metadata }) => metadata.name === name).spec.template.spec;
  try {
    const pods = await Promise.all(services.map(({ spec }) => startPod(spec.template.spec)));
    const [gateway, logbook] = [pods[0], pods.at(-1)!];
    const firstKey = () => readFileSync(join(disks, 'gateway/first-operator-key'), 'utf8').trim();
    const key = firstKey();
    const headers = { authorization: `Bearer ${key}` };
    const id = await gateway.book({ pickupTime: Date.now() + 86_400_000 }, headers);
    await until(() => logbook.containers[1].output.includes(id), 'the ambassador to pass it on');

    const report = await complete(backupPod, backupPod.containers[0]);
    assert.match(report, /^\S+ holds delivery, drone, ingestion, keys, logbook, notifier, package as of .*\n$/);
    await stopAll();
    rmSync(join(disks, 'delivery'), { recursive: true });
    const [name] = readdirSync(join(disks, 'backups'));
    const command = ['quadrille-stores', 'restore', `/backups/${name}`, '--force', '--clear-broker'];
    await complete(podOf('stores'), { ...podOf('stores').containers[0], command });

    const [again] = await Promise.all(['gateway', 'delivery'].map((one) => startPod(podOf(one))));
    await until(async () => (await again.get(`/api/deliveries/${id}`, headers)).status === 'scheduled', 'the delivery');
    assert.is(firstKey(), key);
  } finally {
    await stopAll();
    await broker.kill();
  }
});

test.run();
