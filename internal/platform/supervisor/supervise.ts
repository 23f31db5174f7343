import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { UserError } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { lock } from '../../runtime/store/files.ts';
import type { AppSettings } from '../app/application.ts';
import { findBroker } from '../broker/locate.ts';
import { print, withoutLogin } from '../config/terminal.ts';
import { brokerFolder, refuseHalfRestored, supervisorLock } from '../data/data-folder.ts';
import { refuseEmptiedFolder } from '../data/store-checks.ts';
import { stopSignal } from '../run/signals.ts';
import { createLog } from '../telemetry/logger.ts';
import { privateBroker } from './private-broker.ts';

export interface Supervisor {
  /** For the processes that it starts. */
  readonly env: NodeJS.ProcessEnv;
  readonly log: Log;
  /** Present with --idle or --with. Not yet connected. */
  readonly bus: NatsBus | undefined;
  /** Resolves when it is told to stop. */
  readonly stopped: Promise<void>;
  /** Prints that the system is ready, with the gateway at this address. */
  greet(url: string): Promise<void>;
}

/** Holds the data folder, and runs its private broker, for as long as `work` lasts. `work` ends the processes that it starts. */
export async function supervise(
  modules: string[],
  settings: AppSettings,
  work: (supervisor: Supervisor) => Promise<void>,
): Promise<void> {
  const { natsUrl } = settings;
  if (settings.failover && settings.idle !== undefined) {
    throw new UserError('--idle cannot be used with --failover: a standby would take over from a service that stops.');
  }
  // With a new broker of its own, a copy would be a second installation that takes work and shares none of it.
  const wantsOwnBroker = settings.natsPort !== undefined || existsSync(brokerFolder(settings.data));
  if (settings.failover && !natsUrl && !wantsOwnBroker) {
    throw new UserError(
      '--failover needs NATS_URL, the address of the broker that all copies share. If there is none yet, ' +
        'start one with "quadrille broker" or "quadrille cluster".',
    );
  }
  refuseHalfRestored(settings.data);
  refuseEmptiedFolder(settings.data);
  // Before the signals are taken over, so that Ctrl-C ends a download.
  if (!natsUrl) await findBroker();
  const stopped = stopSignal();
  const log = createLog(settings.logLevel, settings.env);
  const broker = natsUrl ? undefined : await privateBroker(settings, log);
  const env = { ...settings.env, NATS_URL: broker?.url ?? natsUrl };
  let bus: NatsBus | undefined;
  let unlock: (() => void) | undefined;
  try {
    unlock = lock(supervisorLock(settings.data), `Quadrille is already running on ${settings.data}.`);
    if (settings.idle !== undefined || modules.length > 0) {
      bus = (await import('../data/bus.ts')).busFor('up', settings, log);
    }
    const greetAt = (url: string) => greet(url, env.NATS_URL ?? '', settings, broker?.accessAdvice() ?? []);
    await work({ env, log, bus, stopped, greet: greetAt });
  } finally {
    await bus?.close();
    await broker?.stop();
    unlock?.();
  }
}

async function greet(url: string, natsUrl: string, settings: AppSettings, accessAdvice: string[]): Promise<void> {
  const { rows, lines = [] } = (await settings.app.greet?.(url, settings)) ?? {};
  const table = { 'Console and API': url, NATS: withoutLogin(natsUrl), Data: resolve(settings.data), ...rows };
  print(
    'Quadrille is ready.',
    ...Object.entries(table).map(([label, value]) => `  ${label.padEnd(15)}  ${value}`),
    ...accessAdvice,
    ...(lines.length > 0 ? ['', ...lines] : []),
    '',
  );
}
