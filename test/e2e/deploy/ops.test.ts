// No container engine is needed: the containers' commands run as plain processes, with folders for their volumes.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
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
const backupPod = ofKind('CronJob')[0].spec.jobTemplate.spec.template.spec;
const assignments = (lines: string[]) => Object.fromEntries(lines.map((line) => line.split('=')));
const imageEnv = assignments(/^ENV (.*)/m.exec(dockerfile)![1].split(' '));
const configMap = assignments(kustomization.configMapGenerator[0].literals);
const [natsSet, ...services] = ofKind('StatefulSet');
const [natsContainer] = natsSet.spec.template.spec.containers;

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

test('each service has two copies with failover, each on a volume of its own', () => {
  for (const name of SERVICES) {
    for (const copy of [name, `${name}-2`]) {
      const { command, volumes, environment } = compose.services[copy];
      assert.equal([command, volumes, environment.QUADRILLE_FAILOVER], [['run', name], [`${copy}:/data`], 'true']);
    }
    const { replicas, volumeClaimTemplates } = services.find(({ metadata }) => metadata.name === name).spec;
    assert.equal([replicas, volumeClaimTemplates.length, configMap.QUADRILLE_FAILOVER], [2, 1, 'true']);
  }
});

test('every container has the same exact version of nats-server', () => {
  const images = [/--from=(nats:\S+)/.exec(dockerfile)![1], compose.services['nats-1'].image, natsContainer.image];
  assert.equal([...new Set(images)], ['nats:2.15.1-alpine']);
});

/** Starts a node with a container's flags and its mounted settings, and gives the storage limits that it reports. */
async function storageLimitsOf(args: string[], mountPath: string, file: string): Promise<number[]> {
  assert.ok(args.includes(`--config=${mountPath}`));
  const [port, peerPort] = [await freePort(), await freePort()];
  const config = join(tempDir(), 'nats.conf');
  const onLoopback = read(file)
    .replace('port: 6222', `listen: "127.0.0.1:${peerPort}"`)
    .replace(/nats:\/\/[\w.-]+:6222/g, `nats://127.0.0.1:${peerPort}`);
  writeFileSync(config, onLoopback);
  const flags = args.map((flag) => flag.replace('=/data', `=${tempDir()}`).replace(mountPath, config));
  const broker = spawn(await findBroker(), [...flags, '--addr=127.0.0.1', '--port=-1', `--http_port=${port}`]);
  const ended = once(broker, 'close');
  const limits = async () => {
    const { jetstream, cluster } = await (await fetch(`http://127.0.0.1:${port}/varz`)).json();
    return cluster.name === 'quadrille' && [jetstream.config.max_storage, jetstream.config.max_memory];
  };
  return until(limits, 'the broker').finally(() => broker.kill() && ended);
}

test("the brokers' limits allow memory storage, and do not depend on how full their disks are", async () => {
  const { command, volumes } = compose.services['nats-1'];
  const [source, target] = volumes.at(-1).split(':');
  assert.equal(await storageLimitsOf(command, target, source), [2 ** 40, 2 ** 26]);

  const { name, mountPath } = natsContainer.volumeMounts.at(-1);
  const { configMap } = natsSet.spec.template.spec.volumes.find((volume) => volume.name === name);
  const [file] = kustomization.configMapGenerator.find((map) => map.name === configMap.name).files;
  const volume = Number.parseInt(natsSet.spec.volumeClaimTemplates[0].spec.resources.requests.storage, 10) * 2 ** 30;
  const limits = await storageLimitsOf(natsContainer.args, `${mountPath}/${file}`, `kubernetes/${file}`);
  assert.equal(limits, [0.9 * volume, 2 ** 26]);
});

test('a backup that hangs is ended long before the next is due', () => {
  assert.ok(ofKind('CronJob')[0].spec.jobTemplate.spec.activeDeadlineSeconds <= 3600);
});

/** Runs pods' containers on this machine. Each pod gets free ports in place of those that it names. */
function node(natsUrl: string) {
  const [bin, disks] = [tempDir(), tempDir()];
  symlinkSync(repoPath('dist/cmd/quadrille.js'), join(bin, 'quadrille'));
  const running = [];

  function startContainer(podName: string, pod, container, ports: Record<string, number>) {
    const root = tempDir();
    for (const { name, mountPath } of container.volumeMounts) {
      const claim = pod.volumes?.find((volume) => volume.name === name).persistentVolumeClaim?.claimName;
      const disk = join(disks, claim ?? `${name}-${podName}`);
      for (const folder of [disk, dirname(root + mountPath)]) mkdirSync(folder, { recursive: true });
      symlinkSync(disk, root + mountPath);
    }
    const moved = (text: string) =>
      text.replace(/\/(data|backups)\b/g, `${root}$&`).replace(/\b(8080|9090|9000)\b/g, (p) => `${ports[p]}`);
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

  /** Runs a pod's container to its end, or another command in it. */
  async function complete(podName: string, pod, command?: string[]) {
    const container = { ...pod.containers[0], ...(command && { command, args: [] }) };
    const started = startContainer(podName, pod, container, { 8080: 0, 9090: 0 });
    assert.is((await started.done)[0], 0, started.output);
    return started.output;
  }

  /** Resolves once every probe of the pod passes. */
  async function startPod(podName: string) {
    const pod = podOf(podName);
    const ports = { 8080: await freePort(), 9090: await freePort(), 9000: await freePort() };
    const containers = pod.containers.map((container) => startContainer(podName, pod, container, ports));
    const [{ startupProbe, livenessProbe, readinessProbe, ports: named }] = pod.containers;
    for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
      const port = ports[named.find(({ name }) => name === httpGet.port).containerPort];
      const passes = async () => {
        assert.ok((await fetch(`http://127.0.0.1:${port}${httpGet.path}`)).ok, containers[0].output);
        return true;
      };
      await until(passes, `${httpGet.path} of ${podName}`, 60_000);
    }
    return { containers, stop: () => stop(containers), ...httpClient(`http://127.0.0.1:${ports[8080]}`) };
  }

  const stop = (containers) => Promise.all(containers.map(({ child, done }) => (child.kill() ? done : undefined)));

  return { disks, startPod, complete, stopAll: () => stop(running.splice(0)) };
}

const podOf = (podName: string) =>
  objects.find(({ metadata, spec }) => metadata.name === podName.replace(/-\d$/, '') && spec.template).spec.template
    .spec;

test("the manifests' pods book a delivery, hand over to their second copies, and are backed up and restored", async () => {
  const broker = await localBroker();
  const { disks, startPod, complete, stopAll } = node(broker.url);
  const startCopies = (index: number) =>
    Promise.all(services.map(({ metadata }) => startPod(`${metadata.name}-${index}`)));
  try {
    const first = await startCopies(0);
    const output = await complete('gateway-0', podOf('gateway-0'), ['quadrille', 'keys', 'add', '--operator']);
    const headers = { authorization: `Bearer ${/^qk_\S+/m.exec(output)![0]}` };
    const second = await startCopies(1);
    assert.match(await complete('gateway-0', podOf('gateway-0'), ['quadrille', 'status']), 'Nothing needs attention.');
    const tomorrow = { pickupTime: Date.now() + 86_400_000 };
    const id = await second[0].book(tomorrow, headers);
    await until(() => first.at(-1)!.containers[1].output.includes(id), 'the ambassador to pass it on');

    await Promise.all(first.map((pod) => pod.stop()));
    const later = await second[0].book(tomorrow, headers);
    await until(() => second.at(-1)!.containers[1].output.includes(later), "the ambassador's second copy");
    assert.is((await second[0].get(`/api/deliveries/${id}`, headers)).status, 'scheduled');

    const report = await complete('backup', backupPod);
    assert.match(report, /^\S+ holds delivery, drone, ingestion, keys, logbook, notifier, package as of .*\n$/);
    const undone = await second[0].book(tomorrow, headers);
    await stopAll();
    const [name] = readdirSync(join(disks, 'backups'));
    await complete('stores', podOf('stores'), ['quadrille', 'restore', `/backups/${name}`, '--clear-broker']);

    // The first copies have never had the later booking, and the second gateway has one too many.
    const [again] = await Promise.all(['gateway-1', 'delivery-0'].map(startPod));
    const find = (deliveryId: string) => again.http('GET', `/api/deliveries/${deliveryId}`, undefined, headers);
    await until(async () => (await find(later)).body.status === 'scheduled', 'the delivery');
    assert.is((await find(undone)).status, 404);
  } finally {
    await stopAll();
    await broker.kill();
  }
});

test.run();
