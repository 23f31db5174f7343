// The broker's side of `quadrille keys`, under failover.
import { messageOf, UserError } from '../../runtime/api/errors.ts';
import type { NatsBus } from '../../runtime/bus/nats-bus.ts';
import type { Settings } from '../config/settings.ts';
import { busFor } from '../data/bus.ts';
import { installationsIn } from '../data/store-checks.ts';
import { appendToKeyLog, contentOf, isTurnedOff, type KeyLog, readKeyLog } from '../keys/key-log.ts';
import { type KeyChanges, NO_KEYS } from '../keys/keys.ts';
import {
  ensureKeysStream,
  hasOwnKeys,
  installationOf,
  isKnownOff,
  recordKeysRequired,
  sharesKeys,
} from '../keys/shared-keys.ts';

export interface Sharing {
  /** False if only the broker has told of it, and neither the flag nor the folder. */
  isExpected: boolean;
  content: KeyChanges;
  /** Why the broker's keys could not be read. */
  failure?: string;
  /** Returns why it has failed, if it has. */
  publish(change: KeyChanges): Promise<string | undefined>;
}

const TURNED_OFF =
  'Failover has been turned off, so only the gateway that runs without it has the keys. Use its folder as --data.';

const reasonOf = (error: unknown) =>
  messageOf(error)
    .replace(/\.$/, '')
    .replace(/^Cannot/, 'cannot');

/** `use` gets nothing if the installation does not share its keys. A broker at `NATS_URL` is asked, so no flag is needed. */
export async function withSharing(settings: Settings, use: (sharing: Sharing | undefined) => Promise<void>) {
  const isExpected = settings.failover || sharesKeys(settings.data);
  if (!isExpected && !settings.natsUrl) return use(undefined);
  const bus = busFor('cli', settings);
  try {
    await use(await sharingOn(bus, settings, isExpected));
  } finally {
    await bus.close();
  }
}

async function sharingOn(bus: NatsBus, settings: Settings, isExpected: boolean): Promise<Sharing | undefined> {
  async function publish(change: KeyChanges, before: KeyLog): Promise<string | undefined> {
    let after: KeyLog;
    try {
      await ensureKeysStream(bus, settings);
      await appendToKeyLog(bus, change);
      after = await readKeyLog(bus, before);
    } catch (error) {
      return reasonOf(error);
    }
    // The gateway that has closed the log meanwhile may not have read the change.
    if (isTurnedOff(after)) throw new UserError(TURNED_OFF);
    // The gateways record this too.
    await recordKeysRequired(bus).catch(() => {});
    return undefined;
  }

  try {
    const log = await readKeyLog(await bus.connect());
    if (!log.isOpen && (!isExpected || (isTurnedOff(log) && hasOwnKeys(settings.data)))) return undefined;
    if (isKnownOff(log, settings.data)) throw new UserError(TURNED_OFF);
    await installationOf(bus, settings.data, () => installationsIn(settings.data));
    return { isExpected, content: contentOf(log), publish: (change) => publish(change, log) };
  } catch (error) {
    if (!isExpected) return undefined;
    if (error instanceof UserError && bus.connected) throw error;
    const failure = reasonOf(error);
    return { isExpected, content: NO_KEYS, failure, publish: async () => failure };
  }
}
