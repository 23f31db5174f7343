import type { z } from 'zod';
import type { ServiceDescription } from '../../runtime/api/description.ts';
import type { Log, Tracer } from '../../runtime/api/telemetry.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { Host } from '../../runtime/host.ts';
import type { Settings } from '../config/settings.ts';
import type { Directory } from '../inspect/directory.ts';
import type { Explain, Trace } from '../inspect/trace.ts';
import type { Access } from './access.ts';
import type { HostedService } from './hosted-service.ts';
import type { Route } from './route.ts';

/** The dependencies of the platform's routes and the application's. */
export interface Gateway<S = Settings> {
  readonly settings: S;
  /** The service that runs in the gateway's process, if the application has one. */
  readonly host: HostedService | undefined;
  /** That service as it runs here now. Undefined while this copy stands by. */
  activeHost(): Host | undefined;
  /** Under failover: why it is not ready, as while its copy loads or its keys cannot be confirmed. */
  trouble(): string | undefined;
  readonly bus: Bus;
  readonly log: Log;
  readonly tracer: Tracer | undefined;
  readonly directory: Directory;
  readonly access: Access;
  /** The application's services, and all others that have run here and have not been retired. */
  services(): Promise<ServiceDescription[]>;
  /** What `quadrille trace` shows. `explain` takes the place of the application's own. */
  trace(key: string, explain?: Explain): Promise<Trace>;
}

/** A POST that the application sends to its users' servers. */
export interface OutgoingRequest {
  readonly summary: string;
  /** Those that it always has, with what each holds. */
  readonly headers?: Record<string, string>;
  readonly body: z.ZodType;
  /** What each status of the answer means, such as `200`, `2XX` or `default`. */
  readonly responses: Record<string, string>;
}

/** What an application adds to the gateway. */
export interface Api {
  readonly routes: readonly Route[];
  /** By name, for the OpenAPI document. */
  readonly webhooks?: Readonly<Record<string, OutgoingRequest>> | undefined;
  /** Called once the gateway listens at `url`. The function that it returns is called before the gateway closes. */
  start?(url: string): () => void;
}
