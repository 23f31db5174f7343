// `quadrille/client`: how a program calls a running application, publishes events to it, and waits for its events.
import type { Client, ConnectOptions } from './client.ts';

export { Rejection, Unavailable } from '../../runtime/api/errors.ts';
export type { CallOptions, Client, ConnectOptions } from './client.ts';
export type { EnvelopeOf } from './envelope.ts';
export type { WaitOptions } from './waiters.ts';

/** Finds the broker as the commands of the CLI do. The libraries load only now, so importing this module costs little. */
export async function connect(options?: ConnectOptions): Promise<Client> {
  return (await import('./client.ts')).openClient(options);
}
