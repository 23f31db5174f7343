import type { Command, Query } from '../../runtime/api/handlers.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import { jsonFor } from '../../runtime/api/wire.ts';
import type { Bus, Incoming } from '../../runtime/bus/bus.ts';
import type { Host } from '../../runtime/host.ts';
import type { CallOptions, CallOrigin } from '../../runtime/processing/calls.ts';
import type { Directory, Repetition } from '../inspect/directory.ts';

/** The service that runs in the gateway's process. Under `--failover` its active copy may be in another gateway's. */
export interface HostedService {
  readonly service: Service;
  readonly bus: Bus;
  readonly log: Log;
  call<Input, Result>(
    call: Command<Input, Result> | Query<Input, Result>,
    input: Input,
    origin?: CallOrigin & Repetition,
  ): Promise<Result>;
}

/** Calls the active copy: directly while `activeHost` gives one, and otherwise over NATS. */
export function replicatedService(
  service: Service,
  activeHost: () => Host | undefined,
  directory: Directory,
  log: Log,
): HostedService {
  return {
    service,
    bus: directory.bus,
    log,
    async call<Input, Result>(
      call: Command<Input, Result> | Query<Input, Result>,
      input: Input,
      options: CallOrigin & Repetition = {},
    ) {
      const sent = options.sent ?? jsonFor(call.input, input);
      let waiting: { host: Host; answer: Promise<Result> } | undefined;

      function inProcess(origin: CallOptions): Promise<Result> | undefined {
        const host = activeHost();
        // A call within the process cannot be lost, so one that still waits for the broker is not made again.
        if (host && waiting?.host !== host) {
          const made = { host, answer: host.call(call, input, { ...origin, sent }) };
          made.answer.catch(() => {
            if (waiting === made) waiting = undefined;
          });
          waiting = made;
        }
        return host && waiting?.answer;
      }

      // No result is `null` over NATS, and must look the same on every copy.
      return ((await directory.sendToActive(service.name, call, sent, options, inProcess)) ?? undefined) as Result;
    },
  };
}

/**
 * Every gateway gets each request, and only the one with the active copy handles it. In a queue group, a frozen gateway
 * would go on taking its share.
 */
export function onActiveOnly(bus: Bus, activeHost: () => Host | undefined): Pick<Bus, 'serve'> {
  return {
    serve: (subject, listener) =>
      bus.subscribe(subject, (request) => {
        const host = activeHost();
        // An error has headers. If this copy has been replaced, its error must not overtake its successor's answer.
        const respond: Incoming['respond'] = (body, headers) => {
          if (!headers || activeHost() === host) request.respond(body, headers);
        };
        if (host) listener({ ...request, respond });
      }),
  };
}
