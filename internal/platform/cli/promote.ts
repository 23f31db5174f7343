import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../../runtime/api/errors.ts';
import type { Bus } from '../../runtime/bus/bus.ts';
import { type KnownCopy, readCopies } from '../../runtime/replication/copies.ts';
import { promote } from '../../runtime/replication/promote.ts';
import { registeredServices } from '../../runtime/sync/registry.ts';
import { withAppDirectory } from '../app/app-directory.ts';
import type { AppSettings } from '../app/application.ts';
import { print } from '../config/terminal.ts';
import { brokerTime } from '../inspect/copies.ts';

/** The copy first writes its whole store to the changelog. */
const ACTIVE_TIMEOUT_MS = 60_000;
const POLL_MS = 200;

async function becomesActive(bus: Bus, { service, id }: KnownCopy): Promise<boolean> {
  for (const end = Date.now() + ACTIVE_TIMEOUT_MS; Date.now() < end; await sleep(POLL_MS)) {
    const copies = await readCopies(bus, service).catch(() => []);
    if (copies.some((copy) => copy.id === id && copy.role === 'active')) return true;
  }
  return false;
}

/** The name is looked up among the copies, since a broker that has lost its data no longer lists the service. */
export const promoteCopy = (name: string, { copy: id }: { copy?: string }, settings: AppSettings) =>
  withAppDirectory(settings, async ({ bus, gatewayService }) => {
    const replaced = (await registeredServices(bus)).find(({ replacement }) => replacement === name);
    const service = name === 'gateway' ? gatewayService : (replaced?.name ?? name);
    const known = [...new Set((await readCopies(bus)).map((copy) => copy.service))].sort();
    if (!known.includes(service)) {
      throw new UserError(
        `No copy of ${name} runs with --failover. There are copies of: ${known.join(', ') || 'none'}.`,
      );
    }
    const copy = await promote(bus, service, await brokerTime(bus), id);
    const which = `Copy ${copy.id} of ${service}, on ${copy.machine},`;
    if (!(await becomesActive(bus, copy))) {
      throw new UserError(`${which} has been promoted, but is not active yet. Watch "quadrille status" and its log.`);
    }
    print(`${which} is now active.`, 'Any work that its store lacked is lost. The other copies will follow this one.');
  });
