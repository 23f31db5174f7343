import type { Bus } from '../../runtime/bus/bus.ts';
import type { Host } from '../../runtime/host.ts';

interface Subject {
  name: string;
  bus: Bus;
  host?: Host | undefined;
  copy?: { trouble: string | undefined } | undefined;
}

/**
 * Why a service, a worker or the gateway cannot work now, or undefined if it can. Both the gateway's `/readyz` and the
 * one on `--probe-port` answer from this. The gateway goes on serving without the broker, so only its store counts.
 */
export function whyNotReady({ name, host, copy, bus }: Subject) {
  if (name === 'gateway') return host?.store.db.fault;
  if (copy ?? host) return (copy ?? host)?.trouble;
  return bus.connected ? undefined : 'the broker is unreachable';
}
