// A Kubernetes control plane on loopback. Its machines exist only as records, so pods are placed but never run.
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort, tempDir } from '../../../support/scratch.ts';
import { until } from '../../../support/wait.ts';

export const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'];

const CONTROLLERS = 'deployment,replicaset,statefulset,job,disruption,serviceaccount,garbagecollector';

export type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

export async function startControlPlane() {
  const folder = tempDir();
  const file = (name: string, text: string) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const children: ChildProcess[] = [];
  process.prependListener('exit', () => children.map((child) => child.kill('SIGKILL')));
  function start(program: string, flags: Record<string, string | number | boolean>) {
    const log = openSync(join(folder, `${program}.log`), 'a');
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    children.push(spawn(program, args, { stdio: ['ignore', log, log] }));
  }

  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const key = file('accounts.key', String(privateKey.export({ type: 'pkcs8', format: 'pem' })));
  const cluster = { server: `https://127.0.0.1:${port}`, 'certificate-authority': join(folder, 'apiserver.crt') };
  const kubeconfig = file(
    'kubeconfig',
    JSON.stringify({
      clusters: [{ name: 'local', cluster }],
      users: [{ name: 'admin', user: { token } }],
      contexts: [{ name: 'local', context: { cluster: 'local', user: 'admin', namespace: 'quadrille' } }],
      'current-context': 'local',
    }),
  );

  /** Runs a program whose kubectl knows of this control plane alone. */
  async function run(program: string, args: string[], input?: object) {
    const env = { ...process.env, KUBECONFIG: kubeconfig, KUBECACHEDIR: join(folder, 'cache') };
    const running = promisify(execFile)(program, args, { env, maxBuffer: 2 ** 26 });
    children.push(running.child);
    running.child.stdin?.end(input && JSON.stringify(input));
    return (await running).stdout;
  }
  const kubectl = (...args: string[]) => run('kubectl', args);
  const list = async (kind: string): Promise<any[]> => JSON.parse(await kubectl('get', kind, '-o=json')).items;
  const create = (items: object[]) => run('kubectl', ['create', '-f-'], { apiVersion: 'v1', kind: 'List', items });

  start('etcd', {
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
  });
  start('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'cert-dir': folder,
    'token-auth-file': file('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': cluster.server,
    'service-account-key-file': key,
    'service-account-signing-key-file': key,
    'service-cluster-ip-range': '10.0.0.0/24',
    // Only a kubelet could lift the taint that this puts on a new machine.
    'disable-admission-plugins': 'TaintNodesByCondition',
  });
  await until(() => kubectl('get', '--raw=/readyz'), 'the API server', 120_000);
  const client = { kubeconfig, 'secure-port': 0, 'leader-elect': false };
  start('kube-controller-manager', { ...client, controllers: `${CONTROLLERS},persistentvolume-binder` });
  start('kube-scheduler', client);

  async function stop() {
    const running = children.filter((child) => child.kill('SIGKILL'));
    await Promise.all(running.map((child) => once(child, 'exit')));
  }

  return { run, kubectl, list, create, stop };
}
