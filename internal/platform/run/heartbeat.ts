import { Worker } from 'node:worker_threads';
import type { NatsBus, NatsBusOptions } from '../../runtime/bus/nats-bus.ts';
import type { Heartbeat } from '../../runtime/replication/lease.ts';
import type { Settings } from '../config/settings.ts';
import { brokerEnvironment } from '../data/data-folder.ts';

export interface HeartbeatData {
  service: string;
  bus: Omit<NatsBusOptions, 'log'>;
  /** 1 while this copy is the active one. */
  isBeating: Int32Array;
}

/**
 * Sends a service's heartbeats from a thread with its own connection, so that a slow handler or a long migration does not
 * cost the lease. They stop when the whole process is killed, frozen or cut off. `name` is that of the connection.
 */
export function startHeartbeat(service: string, bus: NatsBus, settings: Settings, name = service): Heartbeat {
  const isBeating = new Int32Array(new SharedArrayBuffer(4));
  function start(): void {
    stopWaiting();
    const { cell, jsDomain } = settings;
    const workerData: HeartbeatData = {
      service,
      isBeating,
      bus: { name, cell, jsDomain, env: { ...brokerEnvironment(settings) } },
    };
    const lean = { execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 1 } };
    new Worker(new URL('./heartbeat-thread.js', import.meta.url), { workerData, ...lean }).unref();
  }
  // A private broker's token is known only once that broker runs.
  const stopWaiting = bus.onChange(start);
  if (bus.connected) start();
  return { setBeating: (beats) => Atomics.store(isBeating, 0, Number(beats)) };
}
