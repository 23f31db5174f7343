// Stands in for the kubelets and the volume provisioner, which a control plane alone lacks.
import type { ControlPlane } from './control-plane.ts';

export const isReady = (pod): boolean =>
  !pod.metadata.deletionTimestamp &&
  Boolean(pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'));

/** The first machine is by far the largest, so that the scheduler would put every pod there if it were free to. */
export async function addMachines({ create }: ControlPlane, count: number, volumes: number): Promise<void> {
  const machines = Array.from({ length: count }, (_, i) => {
    const name = `machine-${i}`;
    const allocatable = { cpu: i ? '2' : '1000', memory: i ? '4Gi' : '2000Gi', pods: '110' };
    const metadata = { name, labels: { 'kubernetes.io/hostname': name } };
    return { apiVersion: 'v1', kind: 'Node', metadata, status: { allocatable, capacity: allocatable } };
  });
  const disks = Array.from({ length: volumes }, (_, i) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: `disk-${i}` },
    spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '100Gi' }, hostPath: { path: `/disks/${i}` } },
  }));
  await create([...machines, ...disks]);
}

/** Ends the pods that are being deleted, and marks as ready those that `mayStart`. Returns the pods as they were. */
export async function tendPods({ list, kubectl }: ControlPlane, mayStart = (_pod: any) => true): Promise<any[]> {
  const pods = await list('pods');
  const ending = pods.filter((pod) => pod.metadata.deletionTimestamp).map((pod) => pod.metadata.name);
  const starting = pods.filter((pod) => pod.spec.nodeName && pod.status.phase === 'Pending' && mayStart(pod));
  const patch = JSON.stringify({ status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] } });
  if (ending.length > 0) await kubectl('delete', 'pod', ...ending, '--force', '--wait=false');
  if (starting.length > 0) {
    await kubectl('patch', 'pod', ...starting.map((pod) => pod.metadata.name), '--subresource=status', '-p', patch);
  }
  return pods;
}
