import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { withDirectory } from '../data/with-directory.ts';
import type { Directory } from '../inspect/directory.ts';
import { type AppSettings, requiredServices } from './application.ts';

/** Like `withDirectory`, with a directory that knows the application's services. */
export const withAppDirectory = <T>(
  settings: AppSettings,
  use: (directory: Directory, bus: NatsBus) => Promise<T>,
): Promise<T> =>
  withDirectory(settings, use, {
    expected: requiredServices(settings.app),
    gatewayService: settings.app.gateway?.service,
  });
