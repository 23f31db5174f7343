import { COPIES, callSubject, changelogStream, copySubject, registrySubject } from '../../../streams/topology.ts';
import { isUnavailable, UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import { ask } from '../../runtime/processing/calls.ts';
import { refuseRunningCopies } from '../../runtime/replication/running-copies.ts';
import { type Claim, readRecord, retire } from '../../runtime/sync/registry.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import type { App, AppSettings } from '../app/application.ts';
import { irreplaceableServices } from '../app/descriptions.ts';
import { print } from '../config/terminal.ts';
import { awaitedIn, countHeld } from '../inspect/status.ts';
import { DISMISS } from '../run/supervision.ts';
import { serviceNamed } from './service-named.ts';

/** Longer than `quadrille up` waits after a drain before it kills a process. */
const DISMISS_TIMEOUT = 15_000;

/** The application at hand speaks for itself, because its code may have changed since the service last ran. */
async function requiredByOther(name: string, bus: Bus, app: App): Promise<string | undefined> {
  const requiredBy = (await readRecord<Claim>(bus, registrySubject.claim(name)))?.requiredBy;
  return requiredBy === app.name ? undefined : requiredBy;
}

/** Only a `quadrille up` that runs the service from --with answers, and only once. Under failover there are several. */
const dismiss = (bus: Bus, service: string, { drainTimeout }: AppSettings): Promise<boolean> =>
  ask(bus, callSubject(service, DISMISS), {}, drainTimeout + DISMISS_TIMEOUT).then(
    () => true,
    (error) => (isUnavailable(error) ? false : Promise.reject(error)),
  );

/** A standby that returns then has nothing to take over, and a copy on an empty folder starts the service afresh. */
async function removeChangelog(bus: NatsBus, service: string): Promise<void> {
  const { name } = changelogStream(service, {});
  if (await bus.stream(name)) await bus.deleteStream(name);
  if (!(await bus.stream(COPIES))) return;
  for (const subject of [copySubject.record(service, '*'), copySubject.witness(service)])
    await bus.purge(COPIES, { subject });
}

export const retireService = (name: string, settings: AppSettings) =>
  withAppDirectory(settings, async (directory, bus) => {
    const service = await serviceNamed(name, directory);
    if (service.replacement === name) {
      throw new UserError(
        `${name} runs in the place of ${service.name}, and has nothing of its own to retire. To go back, stop it and ` +
          `run "quadrille run ${service.name}", or take it out of --with and restart "quadrille up".`,
      );
    }
    const requiredBy = (await irreplaceableServices(settings.app)).includes(service.name)
      ? settings.app.name
      : await requiredByOther(service.name, bus, settings.app);
    if (requiredBy) {
      throw new UserError(
        `${name} cannot be retired: the application ${requiredBy} needs it, and its store cannot be made again from events. ` +
          'If that store is lost, stop every service and restore all stores from one backup.',
      );
    }
    let dismissed = false;
    while (await dismiss(bus, service.name, settings)) dismissed = true;
    await refuseRunningCopies(bus, service.name);
    const { answers } = await directory.gather('status', {}, [service.name]);
    if (answers.length > 0) {
      throw new UserError(`${name} is running, and would make its consumers again. Stop it first.`);
    }
    const held = (await directory.gather('status', {})).answers.flatMap(({ answer }) => answer.held ?? []);
    await removeChangelog(bus, service.name);
    await retire(bus, service, Date.now());
    print(
      `Retired ${name}: its consumers are gone, and no event is kept for it. Its store stays, to be kept or deleted.`,
    );
    for (const { type, count } of awaitedIn(held.filter(({ gate }) => gate === service.name))) {
      print(`It was a gate: ${countHeld(count, type)} that waited for it will now go ahead without its answer.`);
    }
    if (dismissed) print('"quadrille up" has stopped it. Take it out of --with, or it will return at the next start.');
  });
