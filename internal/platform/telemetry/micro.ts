// The NATS service protocol, by which `nats micro ls`, `info` and `stats` find services.
import { randomUUID } from 'node:crypto';
import { cellNames } from '../../../streams/jetstream.ts';
import { describeHandlers } from '../../runtime/api/description.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import type { Host } from '../../runtime/host.ts';
import { VERSION } from '../../runtime/version.ts';

/** All cells share the discovery subjects, so each answer names its cell. `alsoServed` are calls without a handler. */
export function answerDiscovery(
  service: Service,
  unit: { bus: NatsBus; host?: Host | undefined },
  cell: string | undefined,
  alsoServed: readonly { subject: string; kind: string }[] = [],
): void {
  const { name, summary = '' } = service;
  const { bus } = unit;
  const identity = { name, id: randomUUID().replaceAll('-', ''), version: VERSION, metadata: cell ? { cell } : {} };
  const started = new Date().toISOString();
  const handlers = describeHandlers(service).filter(({ kind }) =>
    ['event', 'async', 'command', 'query'].includes(kind),
  );
  const served = [...alsoServed.map(({ subject, kind }) => ({ trigger: subject, kind })), ...handlers];
  const endpointOf = ({ trigger, kind }: { trigger: string; kind: string }) => ({
    name: trigger.replaceAll('.', '_').replaceAll('*', 'any').replace('>', 'all'),
    subject: cellNames(cell).subject(trigger),
    queue_group: kind === 'command' || kind === 'query' ? 'quadrille' : '',
  });

  function statsOf(trigger: string) {
    const { handled = 0, failed = 0, lastError = '' } = unit.host?.tally.triggers.get(trigger) ?? {};
    // The protocol requires the times, but a handler's work is committed in a batch and has no time of its own.
    const times = { processing_time: 0, average_processing_time: 0 };
    return { num_requests: handled + failed, num_errors: failed, last_error: lastError, ...times };
  }

  const answers = {
    PING: () => ({}),
    INFO: () => ({
      description: summary,
      endpoints: served.map((it) => ({ ...endpointOf(it), metadata: { kind: it.kind } })),
    }),
    STATS: () => ({ started, endpoints: handlers.map((it) => ({ ...endpointOf(it), ...statsOf(it.trigger) })) }),
  };

  // The client renews its subscriptions after a reconnect, so the first connection is the only one to wait for.
  const stopWaiting = bus.onChange(() => {
    stopWaiting();
    for (const [verb, answer] of Object.entries(answers)) {
      const type = `io.nats.micro.v1.${verb.toLowerCase()}_response`;
      for (const address of ['', `.${name}`, `.${name}.${identity.id}`]) {
        bus.connection?.subscribe(`$SRV.${verb}${address}`, {
          callback: (error, request) =>
            void (error ?? request.respond(JSON.stringify({ type, ...identity, ...answer() }))),
        });
      }
    }
  });
}
