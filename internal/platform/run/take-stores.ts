import { describe } from '../../runtime/api/description.ts';
import type { Service } from '../../runtime/api/service.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import { storePath } from '../../runtime/store/files.ts';
import type { AppSettings } from '../app/application.ts';
import { isReplicated } from '../data/store-checks.ts';
import { lineOf } from '../inspect/finding.ts';
import { turnFailoverOff } from './copy-unit.ts';
import { borrowStore, type Loan, untilReturned } from './store-loan.ts';
import { supervisorPid } from './supervision.ts';

/**
 * Refuses a replacement that would stop the flow. Then waits until the stores are this process's to open: a replacement
 * borrows its store from `quadrille up`, whose own processes wait for theirs to be returned, and a replicated
 * store that is to run alone leaves its changelog. Gives how to return them.
 */
export async function takeStores(services: Service[], settings: AppSettings, log: Log): Promise<() => void> {
  const replacements = services.filter(({ replacement }) => replacement);
  if (replacements.length > 0) {
    const { admitReplacements } = await import('../app/replacements.ts');
    const findings = await admitReplacements(settings.app, replacements.map(describe));
    for (const finding of findings) log.warn({}, lineOf(finding));
  }
  const names = services.map(({ name }) => name);
  if (supervisorPid) await untilReturned(names, settings.data, log);
  const loans: Loan[] = [];
  for (const { name } of supervisorPid ? [] : replacements) {
    const whenTaken = `Another command is already running on the store of ${name}. Stop it first.`;
    loans.push(await borrowStore(name, settings, whenTaken));
  }
  const replicated = settings.failover
    ? []
    : services.filter(({ name }) => isReplicated(storePath(settings.data, name)));
  await Promise.all(replicated.map((service) => turnFailoverOff(service, settings, log)));
  return () => {
    for (const loan of loans) loan.giveBack();
  };
}
