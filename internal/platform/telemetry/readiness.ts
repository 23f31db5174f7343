import type { Bus } from '../../runtime/bus/bus.ts';
import type { Host } from '../../runtime/host.ts';

interface Subject {
  name: string;
  bus: Bus;
  trouble?: (() => string | undefined) | undefined;
  host?: Host | undefined;
  copy?: { trouble: string | undefined } | undefined;
}

/**
 * Why a service, a worker or the gateway cannot work now, or undefined if it can. Both the gateway's `/readyz` and the
 * one on `--probe-port` answer from this. Without failover the gateway goes on serving while the broker is away.
 */
export function whyNotReady({ name, host, copy, bus, trouble }: Subject) {
  if (name === 'gateway') return host?.store.db.fault ?? trouble?.();
  if (copy ?? host) return (copy ?? host)?.trouble;
  return bus.connected ? undefined : 'the broker is unreachable';
}
