import { existsSync } from 'node:fs';
import { systemClock } from '../../runtime/api/clock.ts';
import { UserError } from '../../runtime/api/errors.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { assertRebuildable, rebuild } from '../../runtime/rebuild/rebuild.ts';
import { Changelog } from '../../runtime/replication/changelog.ts';
import { formatOf } from '../../runtime/replication/replica.ts';
import { refuseRunningCopies } from '../../runtime/replication/running-copies.ts';
import { takeSoleTerm } from '../../runtime/replication/sole-term.ts';
import type { Database } from '../../runtime/store/database.ts';
import { lock, openDurable, peek, scratchPathOf, storePath } from '../../runtime/store/files.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import { type AppSettings, isServiceOf, serviceBehind } from '../app/application.ts';
import { servicesIn } from '../app/catalogue.ts';
import { modulesFrom } from '../config/settings.ts';
import { print } from '../config/terminal.ts';
import { refuseHalfRestored } from '../data/data-folder.ts';
import { isReplicated, metadataIn, storesIn } from '../data/store-checks.ts';
import { counted } from '../inspect/words.ts';
import { KEY_STORE } from '../keys/keys.ts';
import { startHeartbeat } from '../run/heartbeat.ts';
import { borrowStore } from '../run/store-loan.ts';
import { createLog } from '../telemetry/logger.ts';

interface Options {
  with?: string[];
  skip?: string[];
}

export async function rebuildService(wanted: string, options: Options, settings: AppSettings): Promise<void> {
  refuseHalfRestored(settings.data);
  const service = await codeOf(serviceBehind(settings.app, wanted), modulesFrom(options.with, settings), settings);
  const name = service.replacement?.name ?? service.name;
  const path = storePath(settings.data, service.name);
  if (!existsSync(path)) throw noStore(service.name, settings);
  assertRebuildable(service);
  const isRunning = `${name} is running, or is being rebuilt. Stop its process, rebuild it, and start it again.`;
  await withAppDirectory(settings, async (_, bus) => {
    const loan = await borrowStore(service.name, settings, isRunning);
    const unlock = lock(path, isRunning);
    try {
      const handled = await withStore(service, bus, settings, (db) =>
        rebuild({ service, db, bus, clock: systemClock, scratchPath: scratchPathOf(path), skip: options.skip }),
      );
      print(`Rebuilt the tables of ${name} from ${counted(handled, 'event')}. Nothing was emitted or called.`);
    } finally {
      unlock();
      loan.giveBack();
    }
    if (!(await loan.untilResumed())) print(`${name} has not started again yet. See the log of "quadrille up".`);
  });
}

/** A replicated store is changed in a term of its own, so that every copy gets the change. */
async function withStore<T>(
  service: Service,
  bus: NatsBus,
  settings: AppSettings,
  change: (db: Database) => Promise<T>,
) {
  const path = storePath(settings.data, service.name);
  const head = settings.failover ? (await new Changelog(bus, service.name).state()).head : undefined;
  if (!isReplicated(path) && (!head || head.end === 'closed')) {
    const db = openDurable(path);
    return change(db).finally(() => db.close());
  }
  await refuseRunningCopies(bus, service.name);
  const heartbeat = startHeartbeat(service.name, bus, settings, 'cli');
  const [clock, log] = [systemClock, createLog('error')];
  const term = await takeSoleTerm({ service, path, bus, clock, log, heartbeat, policy: settings });
  try {
    const result = await change(term.db);
    term.noteFormat(formatOf(service));
    await term.unlessStalled(term.confirm());
    if (term.ended) throw new UserError(`The new tables may not have been kept: ${term.ended}. Rebuild again.`);
    return result;
  } finally {
    await term.close();
  }
}

/** The service in the modules that are given, or else in the code that last ran on its store. */
async function codeOf(name: string, modules: string[], settings: AppSettings): Promise<Service> {
  const namedIn = async (paths: string[]) =>
    (await Promise.all(paths.map((path) => servicesIn(path, settings))))
      .flat()
      .find((service) => service.name === name || service.replacement?.name === name);
  const given = await namedIn(modules);
  if (given) return given;
  const lastRun = (store: string) => peek(storePath(settings.data, store), (db) => metadataIn(db)?.get('code'));
  const stores = storesIn(settings.data);
  const store = stores.includes(name) ? name : stores.find((other) => lastRun(other)?.replacement === name);
  if (store === undefined) throw noStore(name, settings);
  const source = lastRun(store)?.module ?? (isServiceOf(settings.app, store) ? store : undefined);
  const found = source !== undefined && (source === store || existsSync(source)) && (await namedIn([source]));
  if (found) return found;
  throw new UserError(`The code of ${name} is not at hand. Name its module: quadrille rebuild ${name} --with MODULE`);
}

function noStore(name: string, { data }: AppSettings): UserError {
  const stores = storesIn(data).filter((store) => store !== KEY_STORE);
  return new UserError(
    `${data} has no store of a service ${name}. It has: ${stores.join(', ') || 'none'}. Give --data the service's folder.`,
  );
}
