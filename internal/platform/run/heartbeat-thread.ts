import { workerData } from 'node:worker_threads';
import { heartbeatSubject } from '../../../streams/topology.ts';
import { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { HEARTBEAT_EVERY_MS } from '../../runtime/replication/lease.ts';
import type { HeartbeatData } from './heartbeat.ts';

const { service, isBeating, bus: options }: HeartbeatData = workerData;
const bus = new NatsBus(options);

// The main thread has the same credentials, and reports it if they are refused.
bus.connectPatiently().catch(() => {});
setInterval(() => Atomics.load(isBeating, 0) && bus.notify(heartbeatSubject(service), ''), HEARTBEAT_EVERY_MS);
